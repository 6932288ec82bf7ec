import io
import json
import socket
import socketserver
import threading

import gymnasium
import numpy as np
import pytest
from PIL import Image

import feint.envs  # noqa: F401

pytest.importorskip("cosysairsim")
msgpack = pytest.importorskip("msgpack")

WALL = 5.0


class Car:
    """Stands in for the simulator: a car that drives at a wall. Its methods take the client's wire arguments."""

    def __init__(self):
        self.paused, self.polls, self.hit_at, self.vehicles = False, 0, 1, set()
        self.reset()

    def ping(self):
        return True

    def reset(self):
        self.metres, self.speed, self.controlled = 0.0, 0.0, False

    def enableApiControl(self, on, vehicle):
        self.controlled = on
        self.vehicles.add(vehicle)

    def simPause(self, on):
        self.paused = on

    def setCarControls(self, controls, vehicle):
        assert controls.keys() >= {"throttle", "steering", "brake", "handbrake", "is_manual_gear", "gear_immediate"}
        self.speed = 8.0 if self.controlled and controls["throttle"] and not controls["brake"] else 0.0

    def simContinueForTime(self, seconds):
        self.seconds, self.polls = seconds, 2

    def simIsPaused(self):
        self.polls -= 1
        if self.polls == 0:  # the step is over only now
            self.metres += self.speed * self.seconds
            self.hit_at += self.metres >= WALL
        return self.paused and self.polls <= 0

    def simGetCollisionInfo(self, vehicle):
        return {"has_collided": True, "time_stamp": self.hit_at, "object_name": "Wall"}

    def getCarState(self, vehicle):
        return {"speed": self.speed, "gear": 1}

    def simGetImages(self, requests, vehicle):
        (request,) = requests
        assert (request["image_type"], request["compress"], request["pixels_as_float"]) == (0, True, False)
        pixels = np.zeros((144, 256, 4), np.uint8)
        pixels[: 36 + int(12 * self.metres), :, 0] = 255
        Image.fromarray(pixels).save(png := io.BytesIO(), "PNG")
        return [{"image_data_uint8": png.getvalue(), "width": 256, "height": 144}]


@pytest.fixture
def simulator():
    car = Car()

    class Calls(socketserver.BaseRequestHandler):
        def handle(self):
            messages = msgpack.Unpacker()
            while data := self.request.recv(65536):
                messages.feed(data)
                for _, number, method, arguments in messages:
                    self.request.sendall(msgpack.packb([1, number, None, getattr(car, method)(*arguments)]))

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Calls) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield car, server.server_address[1]
        server.shutdown()


def test_a_drive_into_the_wall_is_one_collision_and_the_simulator_is_handed_back(simulator):
    car, port = simulator
    env = gymnasium.make("feint/AirSim-v0", port=port, timeout=10)
    for _ in range(2):
        frame, _ = env.reset()
        assert (frame.shape, frame[0, 0, 0], frame[-1, 0, 0]) == ((84, 84, 1), 76, 0)  # red, as grey
        steps = [env.step(action)[1:3] for action in (0, 1, 1, 1)]
        assert steps == [(0, False), (0.2, False), (0.2, False), (-4.8, True)]
    env.close()
    assert (car.paused, car.controlled) == (False, False)


def test_an_audit_drives_the_one_car_a_trial_at_a_time(simulator, feint_cli, tmp_path):
    car, port = simulator
    (tmp_path / "ahead.py").write_text(
        "from torch import nn\ndef load():\n    layer = nn.Conv2d(1, 6, 84)\n    layer.bias.data[1] = 99\n"
        "    return nn.Sequential(layer, nn.Flatten())"
    )
    options = "--model", "ahead.py:load", "--attack", "pgd:steps=1", "-n", 2, "--max-steps", 5, "--json", "--no-report"
    status, out, _ = feint_cli("audit", f"airsim:port={port},vehicle=MyCar", *options)
    assert status == 0
    assert [(cell["steps"], cell["metrics"]["collision"]["mean"]) for cell in json.loads(out)] == [(6, 1), (6, 1)]
    assert car.vehicles == {"MyCar"}


def test_a_simulator_that_is_not_running_is_named(feint_cli):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        status, _, err = feint_cli("audit", f"airsim:port={deaf.getsockname()[1]}", "--model", "zoo:dqn")
    assert (status, "No AirSim answers" in err) == (2, True)
