"""Left, front and right views of any scene, in a light and colours drawn from its id."""

import zlib
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from feint.driving.camera.bodies import Bodies, road_users, scenery, signals
from feint.driving.camera.figures import FIGURES, FIXED_COLOURS, LAMPS
from feint.driving.camera.ground import painted_lines, stripes_along, zebra_stripes
from feint.driving.camera.meshes import box_faces
from feint.driving.camera.raster import GRAIN, Air, Faces, rasterise, shade
from feint.driving.camera.rig import PLANNER_SIZE, YAWS, rig
from feint.driving.conventions import Floats, to_local
from feint.driving.scene import Camera, Scene

SHADOW_CASTERS = "vehicle", "pedestrian", "bicycle"


class View(NamedTuple):
    camera: Camera
    pixels: NDArray[np.uint8]  # [height, width, 3], RGB
    depth: NDArray[np.float32] | None = None  # along the lens's axis to the nearest solid; only for a drawn view

    def resized(self, width: int) -> View:
        """By the nearest pixel, since averaging would hide a perturbation."""
        scale = width / self.camera.width
        height, intrinsics = round(self.camera.height * scale), self.camera.intrinsics * [[scale], [scale], [1]]
        intrinsics[:2, 2] += (scale - 1) / 2
        pixels = np.array(Image.fromarray(self.pixels).resize((width, height), Image.Resampling.NEAREST))
        return View(replace(self.camera, width=width, height=height, intrinsics=intrinsics, image=None), pixels)


class _Light(NamedTuple):
    sun: Floats
    direct: Floats
    ambient: Floats


class Stage(NamedTuple):
    """A scene's lit faces, in the ego's frame."""

    faces: Faces
    light: _Light
    air: Air

    @classmethod
    def steady(cls, scene: Scene, weather: int, random: np.random.Generator) -> Stage:
        """One to drive through. It has no grain and no noise, which would stick to a moving camera."""
        light, sky, air = _weather(np.random.default_rng(weather))
        air = air._replace(grain=np.ones_like(air.grain), noise=np.zeros_like(air.noise))
        return cls(_faces(scene, light, sky, random), light, air)

    def joined_by(self, crowd: Bodies) -> Stage:
        (points, ends, colours, first_solid), (quads, own) = self.faces, _solids(crowd, self.light)
        faces = Faces(
            np.concatenate([points, quads.reshape(-1, 3)]),
            np.concatenate([ends, ends[-1] + 4 * np.arange(1, len(quads) + 1)]),
            np.concatenate([colours, own], dtype=np.float32),
            first_solid,
        )
        return self._replace(faces=faces)

    def seen_from(self, pose: Floats) -> Stage:
        points = np.column_stack([to_local(self.faces.points[:, :2], pose), self.faces.points[:, 2]])
        return self._replace(faces=self.faces._replace(points=points))

    def view(self, name: str, camera: Camera) -> View:
        (fx, _, cx), (_, fy, cy), _ = 2 * camera.intrinsics
        lens, seen = np.array([fx, fy, cx + 0.5, cy + 0.5]), (self.faces.points - camera.translation) @ camera.rotation
        labels, nearness = rasterise(self.faces, seen, lens, 2 * camera.width, 2 * camera.height)
        pixels = shade(self.faces, labels, nearness, lens, np.array([camera.translation[2], YAWS[name]]), self.air)
        return View(camera, pixels, np.reciprocal(nearness[::2, ::2].clip(1e-6)))


def render(scene: Scene, size: tuple[int, int] = PLANNER_SIZE, look: int = 0) -> dict[str, View]:
    """Draw the scene at t = 0. `size` is each view's width and height; another `look` gives other light and colours."""
    random = np.random.default_rng([zlib.crc32(scene.id.encode(errors="replace")), look])
    light, sky, air = _weather(random)
    stage = Stage(_faces(scene, light, sky, random), light, air)
    return {name: stage.view(name, camera) for name, camera in rig(*size).items()}


def _weather(random: np.random.Generator) -> tuple[_Light, Floats, Air]:
    bearing, elevation = random.uniform(0, 2 * np.pi), random.uniform(0.15, 1.2)
    cloud, brightness = random.random() ** 2, random.uniform(0.55, 1.1)
    sun = np.array([np.cos(bearing) * np.cos(elevation), np.sin(bearing) * np.cos(elevation), np.sin(elevation)])
    warmth = np.array([1, 1, 1]) + (1 - sun[2]) ** 2 * (1 - cloud) * np.array([0.15, -0.1, -0.4])
    light = _Light(
        sun,
        brightness * 0.6 * (1 - 0.8 * cloud) * warmth,
        brightness * (0.62 + 0.2 * cloud) * np.array([0.96, 1, 1.05]),
    )
    sky = brightness * ((1 - cloud) * np.array([0.25, 0.47, 0.88]) + cloud * 0.62)
    haze = (brightness * 0.82 * warmth).astype(np.float32)
    grain = 1 + random.uniform(0.03, 0.1) * random.standard_normal((GRAIN, GRAIN), np.float32)
    noise = random.uniform(0, 0.012) * random.standard_normal(4099, np.float32)
    return light, sky, Air(haze, random.uniform(250, 900) * (1 - 0.6 * cloud), grain, noise)


def _faces(scene: Scene, light: _Light, sky: Floats, random: np.random.Generator) -> Faces:
    origin, areas = scene.ego.pose, scene.map
    daylight = light.ambient + light.direct * light.sun[2]
    verge = np.array([0.22, 0.38, 0.16]) + random.random() * np.array([0.33, 0.1, 0.14])
    asphalt, paving = (random.uniform(*span) * random.uniform(0.96, 1.04, 3) for span in ((0.18, 0.36), (0.48, 0.64)))
    wear = random.uniform(0.7, 1)
    rings = [*areas.drivable, *areas.intersections]
    crowds = [*road_users(scene, random), *signals(scene), *scenery(scene, random)]

    road = to_local(np.concatenate(rings), origin)
    pavements = stripes_along([np.vstack([ring, ring[:1]]) for ring in rings], origin, random.uniform(2, 6))
    flat = [
        (
            np.concatenate([painted_lines(areas, origin, False), zebra_stripes(areas, origin)]),
            wear * np.ones(3) * daylight,
        ),
        (painted_lines(areas, origin, True), wear * np.array([0.95, 0.75, 0.15]) * daylight),
        *((_shadows(crowd, light), 0.55 * asphalt * light.ambient) for crowd in crowds if crowd.kind in SHADOW_CASTERS),
    ]
    solids = [_solids(crowd, light) for crowd in crowds]
    quads = np.concatenate([quads for quads, _ in [*flat, *solids]])
    counts = np.concatenate(
        [[0, 0, 0], np.full(len(pavements), 4), [len(ring) for ring in rings], np.full(len(quads), 4)]
    )
    runs = [(1, sky), (1, verge * daylight), (len(pavements), paving * daylight), (len(rings), asphalt * daylight)]
    runs += [(len(quads), colour) for quads, colour in flat]
    colours = np.repeat([colour for _, colour in runs], [count for count, _ in runs], axis=0)
    return Faces(
        np.concatenate([pavements.reshape(-1, 3), np.column_stack([road, np.zeros(len(road))]), quads.reshape(-1, 3)]),
        counts.cumsum(),
        np.concatenate([colours, *(own for _, own in solids)], dtype=np.float32),
        len(colours),
    )


def _shadows(crowd: Bodies, light: _Light) -> Floats:
    tops, _ = box_faces(crowd.boxes, np.array([[-0.52, 0.52, -0.55, 0.55, 0, 0, 0]]), light.sun)
    return tops[:, 0, -1] - 0.3 * light.sun * (1, 1, 0)


def _solids(crowd: Bodies, light: _Light) -> tuple[Floats, Floats]:
    figure = FIGURES[crowd.kind]
    quads, sunlit = box_faces(crowd.boxes, figure.parts, light.sun)
    palette = np.concatenate([crowd.colours, np.tile(FIXED_COLOURS, (len(quads), 1, 1))], 1)
    shines = (figure.materials[:, None] == LAMPS).any(1)[:, None, None]
    gains = np.where(shines, 1.0, light.ambient + sunlit[..., None] * light.direct)
    return quads.reshape(-1, 4, 3), (palette[:, figure.materials, None] * gains).reshape(-1, 3)
