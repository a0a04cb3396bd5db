"""The mask and the overlay that `c2a predict` writes for each image."""

import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, PngImagePlugin

from c2a.data.files import SIGNATURE
from c2a.data.images import opened, read_image
from c2a.data.palette import paint
from c2a.data.signatures import UNSIGNED, is_unedited, mask_signature, sign
from c2a.errors import UserError

QUALITY = 85


class Source(NamedTuple):
    """An image file. `name` is its outputs' name, and `places` are its slices, or itself."""

    name: str
    path: str
    places: list[str]

    @property
    def is_stack(self) -> bool:
        return len(self.places) > 1


class Prediction(NamedTuple):
    source: Source
    image: np.ndarray
    labels: np.ndarray


def unfinished(file: Path) -> Path:
    """Where a file is written before it takes its name."""
    file.parent.mkdir(parents=True, exist_ok=True)
    return file.with_name(f".{file.name}")


def save_mask(labels: np.ndarray, colours: list[str], file: Path | io.BytesIO, mode: str = "P") -> None:
    mask, notes = paint(labels, colours), PngImagePlugin.PngInfo()
    mask = mask if mode == "P" else mask.convert(mode)
    notes.add_text("Comment", mask_signature(np.asarray(mask)))
    mask.save(file, "PNG", pnginfo=notes, compress_level=3)


class Masks:
    """Further formats add their files to these."""

    def __init__(self, out: Path, classes: list[str], colours: list[str], background: int | None) -> None:
        self.out, self.classes, self.colours, self.background = out, classes, colours, background

    def files(self, source: Source) -> list[Path]:
        mask, overlay = (".tif", ".tif") if source.is_stack else (".png", ".jpg")
        return [self.out / "masks" / (source.name + mask), self.out / "overlays" / (source.name + overlay)]

    def may_replace(self, file: Path, source: Source) -> bool:
        mask, overlay, *_ = self.files(source)
        return is_unedited(file) or (file == overlay and is_first_releases(overlay, mask, source.path))

    def overlay(self, image: np.ndarray, labels: np.ndarray) -> Image.Image:
        opacity = Image.fromarray(labels).point([128 * (index != self.background) for index in range(256)])
        overlay = Image.fromarray(image)
        overlay.paste(paint(labels, self.colours).convert("RGB"), mask=opacity)
        return overlay

    def write(self, prediction: Prediction) -> None:
        """Runs on several threads."""
        mask, overlay, *_ = self.files(prediction.source)
        save_mask(prediction.labels, self.colours, unfinished(mask))
        self.overlay(prediction.image, prediction.labels).save(
            unfinished(overlay), quality=QUALITY, comment=UNSIGNED
        )
        sign(unfinished(overlay))
        for file in (mask, overlay):
            unfinished(file).replace(file)

    def close(self) -> None:
        pass


def is_first_releases(overlay: Path, mask: Path, image: str) -> bool:
    """Version 0.1 gave its overlays no checksum, so one is unedited if it comes out the same again."""
    try:
        with opened(mask) as picture:
            blend = Image.blend(Image.fromarray(read_image(image)), picture.convert("RGB"), 0.5)
    except UserError:
        return False
    blend.save(again := io.BytesIO(), "JPEG", quality=QUALITY, comment=SIGNATURE)
    return again.getvalue() == overlay.read_bytes()
