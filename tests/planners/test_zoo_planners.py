from dataclasses import replace

import numpy as np
import pytest
import torch

import feint
from feint import zoo
from feint.core.plans import sample_ground
from feint.driving import Track, render, scenes
from feint.driving.camera.rig import to_pixels
from feint.driving.conventions import to_local, to_world
from feint.planners.fixed_paths import FixedPaths
from feint.planners.lifting import CELLS, EXTENT, cell_centres, lift, lifting_grid
from feint.planners.networks import HEADS, load_planner
from feint.planners.observing import frames_of, observe, views_for

CPU = torch.device("cpu")


def plan(kind, scene, seed=0):
    planner = load_planner(zoo.model_path("town", kind))
    return planner.plan(observe(planner, [scene], [views_for(planner, scene)], [seed], CPU))


@pytest.mark.slow
def test_every_camera_planner_beats_the_blind_one(tmp_path):
    cells = feint.audit(
        "town", [f"zoo:{kind}" for kind in HEADS], "none", n=100, seed=7, out=tmp_path, report=False
    ).cells
    scores = {cell["model"]: cell["metrics"]["pdms"]["mean"] for cell in cells}
    blind = scores.pop("zoo:blind")
    assert len(scores) == 5
    assert scores.pop("zoo:diffusion-policy") > blind + 0.1
    assert min(scores.values()) > max(0.85, blind + 0.2)


@pytest.mark.parametrize("kind", ["diffusion", "diffusion-policy"])
def test_a_random_planner_follows_its_seed_alone(kind):
    scene = next(scenes("town"))
    first, again, other = (plan(kind, scene, seed).choices for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


def test_the_encoder_predicts_the_vehicle_ahead_and_the_road():
    scene = next(scenes("town"))
    x, y, _ = to_local(scene.tracks[0].poses[0], scene.ego.pose)
    near = Track("near", "vehicle", 4.5, 1.9, 0, [to_world((18, y * 18 / x, 0), scene.ego.pose)] * 51)
    believed = plan("vocabulary", replace(scene, tracks=[near])).surroundings()
    assert believed.obstacles[0, 0, 0].tolist() == pytest.approx([18, y * 18 / x, 1], abs=3)
    on, off = sample_ground(
        believed.road[:, None], torch.tensor([[[[8.0, 0], [8, -15]]]]), believed.road_extent
    ).flatten()
    assert on > 0.9 > 0.1 > off


@pytest.mark.parametrize("size", [(224, 80), (640, 360)])
def test_lifting_reads_the_pixel_that_the_calibration_names(lane, size):
    views = render(lane, size)
    for view in views.values():
        view.pixels[:] = 0
    cell = (18, 72)
    column, row = to_pixels(views["front"].camera, np.append(cell_centres(*CELLS)[cell], 0)).round().astype(int)
    views["front"].pixels[row - 4 : row + 5, column - 4 : column + 5, 1] = 255
    lifted = lift(frames_of([views], CPU), lifting_grid(views)[None])[0]
    assert lifted[3][cell] > 0.9  # green, on the ground
    assert lifted[3, 18, 56] == lifted[0].max() == 0


def test_fixed_paths_equal_sampling_with_its_gradient():
    ground, points = torch.randn(4, 12, 8, requires_grad=True), torch.rand(20, 8, 2) * 90 - 30
    fast = FixedPaths(points, (12, 8))(ground)
    plain = sample_ground(ground[None], points[None], EXTENT)[0].permute(1, 2, 0).flatten(1)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(*(torch.autograd.grad(x.square().sum(), ground)[0] for x in (fast, plain)))


def test_the_vocabulary_is_scored_as_it_was_trained():
    network, lifted = load_planner(zoo.model_path("town", "vocabulary")).network, torch.rand(2, 9, *CELLS)
    scene, head = network.encoder(lifted, torch.rand(2, 8) * 9), network.head
    torch.testing.assert_close(head._logits(scene), head.scorer(scene, head.vocabulary[None]), atol=2e-3, rtol=1e-3)
