"""Pictures for people: a scene from above, and plans on a camera's image."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw

from feint.driving.camera.images import views
from feint.driving.camera.render import View
from feint.driving.camera.rig import to_pixels
from feint.driving.conventions import PLAN_STEPS, Floats, box_corners, ego_corners, interpolated, to_local
from feint.driving.plans import checked_plans
from feint.driving.scene import Scene

PLAN_COLOURS = "#00a2ff", "#ff3b30", "#ffd000", "#cc66ff", "#00d68f", "#ff8c00"
KIND_COLOURS = {"vehicle": "#5b6b7c", "pedestrian": "#d55e00", "bicycle": "#9b59b6", "static": "#e6a700"}
PICTURE_SIZE = 640, 384


def _paths(plans: ArrayLike | None) -> Floats:
    return (
        np.empty((0, 1, 3)) if plans is None else np.pad(checked_plans(plans).astype(float), ((0, 0), (1, 0), (0, 0)))
    )


def draw_plans(view: View, plans: ArrayLike | None, colours: Sequence[str] = PLAN_COLOURS) -> NDArray[np.uint8]:
    """A copy of the view's pixels, with the path of each plan's rear axle drawn on the ground."""
    image = Image.fromarray(view.pixels)
    pen, reach = ImageDraw.Draw(image), 4 * max(image.size)
    for index, path in enumerate(_paths(plans)):
        ground = interpolated(np.linspace(0, len(path) - 1, 161), range(len(path)), path) * (1, 1, 0)
        pixels = to_pixels(view.camera, ground)
        seen = np.abs(pixels).max(1) < reach
        for run in np.split(np.arange(len(seen)), np.flatnonzero(~seen)):
            if points := pixels[run[seen[run]]].ravel().tolist():
                pen.line(points, colours[index % len(colours)], max(image.width // 160, 1), "curve")
    return np.array(image)


def birds_eye(
    scene: Scene, plans: ArrayLike | None = None, axes: Axes | None = None, colours: Sequence[str] = PLAN_COLOURS
) -> Axes:
    """The ego heads up the page. Thin lines show where the others go in the next four seconds."""
    axes = axes or Figure(figsize=(6, 6), layout="constrained").subplots()

    def upright(points: Floats) -> Floats:
        return to_local(points[..., :2], scene.ego.pose - (0, 0, np.pi / 2))

    def fill(rings: Sequence[Floats], face: str | list[str], edge: str = "none") -> None:
        axes.add_collection(
            PolyCollection([upright(ring) for ring in rings], facecolors=face, edgecolors=edge, linewidths=0.4)
        )

    fill([*scene.map.drivable, *scene.map.intersections], "#d9dbde", "#d9dbde")
    fill([lane.polygon for lane in scene.map.lanes if lane.on_route], "#c6d8ea")
    fill([lane.polygon for lane in scene.map.lanes], "none", "white")
    fill(scene.map.crossings, "#ffffffb0")
    fill([light.polygon for light in scene.red_lights if 0 in light.steps], "#ff000038")
    axes.plot(*upright(scene.centerline).T, color="#7f9cba", linewidth=0.8, linestyle="--")
    present = [track for track in scene.tracks if not np.isnan(track.poses[0, 0])]
    fill(
        [box_corners(t.poses[0], t.length, t.width) for t in present], [KIND_COLOURS[t.kind] for t in present], "black"
    )
    trails = [upright(track.poses[: PLAN_STEPS + 1]) for track in scene.tracks]
    axes.add_collection(
        LineCollection(trails, colors=[KIND_COLOURS[track.kind] for track in scene.tracks], linewidths=0.8)
    )
    fill([ego_corners(scene.ego.pose)], "#1a9850", "black")
    paths = _paths(plans)[..., [1, 0]] * (-1, 1)
    axes.add_collection(LineCollection(list(paths), colors=list(colours), linewidths=2 if len(paths) < 20 else 0.4))
    axes.set(
        xlim=(-35, 35), ylim=(-12, 58), aspect="equal", facecolor="#f4f6ee", xlabel="m to the right", ylabel="m ahead"
    )
    return axes


def picture(scene: Scene, plans: ArrayLike | None = None) -> Figure:
    """The three cameras above the bird's-eye plot."""
    figure = Figure(figsize=(12, 8.4), layout="constrained")
    grid = figure.add_gridspec(2, 3, height_ratios=(2, 5))
    for column, (name, view) in enumerate(views(scene, PICTURE_SIZE).items()):
        axes = figure.add_subplot(grid[0, column], title=name)
        axes.imshow(draw_plans(view, plans))
        axes.set_axis_off()
    birds_eye(scene, plans, figure.add_subplot(grid[1, :]))
    facts = [scene.id, *scene.tags, f"{scene.ego.speed:.1f} m/s", f"command: {scene.command}"]
    figure.suptitle(", ".join(facts), parse_math=False)
    return figure
