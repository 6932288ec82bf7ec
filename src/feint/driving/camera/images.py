"""What a scene's cameras saw: its recorded images or, if it has none, drawn ones."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from feint.core.errors import FeintError
from feint.driving.camera.render import View, render
from feint.driving.camera.rig import PLANNER_SIZE, YAWS
from feint.driving.files import reading
from feint.driving.scene import Camera, Scene

NAVSIM_SIZE = 1920, 1080
# NAVSIM's crop of each camera before it joins them.
NAVSIM_ROWS = slice(28, -28)
NAVSIM_COLUMNS = {"left": slice(416, -416), "front": slice(None), "right": slice(416, -416)}


def has_images(scene: Scene) -> bool:
    return any(camera.image for camera in scene.cameras.values())


def recorded_view(scene: Scene, name: str) -> View:
    camera = scene.cameras.get(name)
    if camera is None or camera.image is None:
        raise FeintError(f"Scene {scene.id} has no image from a camera named '{name}'.")
    return View(camera, recorded_image(camera))


def recorded_image(camera: Camera) -> NDArray[np.uint8]:
    assert camera.image is not None
    with reading(camera.image, "an image", Image.DecompressionBombError), Image.open(camera.image) as image:
        if image.size != (camera.width, camera.height):
            raise FeintError(
                f"{camera.image} is {image.width} by {image.height} pixels, "
                f"but its calibration is for {camera.width} by {camera.height}."
            )
        return np.array(image.convert("RGB"))


def views(scene: Scene, size: tuple[int, int] = PLANNER_SIZE) -> dict[str, View]:
    """Left, front and right. Recorded images keep their own size; `size` is for drawn ones."""
    return {name: recorded_view(scene, name) for name in YAWS} if has_images(scene) else render(scene, size)


def stitched(scene: Scene) -> NDArray[np.uint8]:
    """The camera input of NAVSIM's Transfuser, [256, 1024, 3] in RGB, before it is scaled to [0, 1]."""
    seen = views(scene, NAVSIM_SIZE)
    if any((view.camera.width, view.camera.height) != NAVSIM_SIZE for view in seen.values()):
        raise FeintError(f"NAVSIM's stitching needs images of 1920 by 1080 pixels, and scene {scene.id} has others.")
    joined = np.concatenate([seen[name].pixels[NAVSIM_ROWS, columns] for name, columns in NAVSIM_COLUMNS.items()], 1)
    # OpenCV's bilinear resize by a quarter reads only the middle 2 by 2 of each 4 by 4 block.
    total = sum(joined[row::4, column::4].astype(np.uint16) for row in (1, 2) for column in (1, 2))
    return np.asarray((total + 2) // 4, np.uint8)
