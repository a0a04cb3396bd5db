"""Image files as RGB arrays, read the same way for training and prediction."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from c2a.errors import UserError

EXTENSIONS = frozenset({".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
MAX_PIXELS = 250_000_000
MAX_ASPECT = 16
Image.MAX_IMAGE_PIXELS = None  # `opened` has its own limit, with a message that names the file


def find_images(folder: str | Path, skip: frozenset[str] = frozenset()) -> list[str]:
    """Paths under the folder, sorted, without what operating systems leave behind."""
    found = []
    for parent, children, names in os.walk(folder, followlinks=True):
        children[:] = [
            child
            for child in children
            if not child.startswith(".")
            and child != "__MACOSX"
            and os.path.realpath(os.path.join(parent, child)) not in skip
        ]
        found += [
            os.path.join(parent, name)
            for name in names
            if not name.startswith(".") and name[name.rfind(".") :].lower() in EXTENSIONS
        ]
    return sorted(found)


def given_images(given: Path, skip: Iterable[Path] = ()) -> list[str]:
    """What a command's IMAGES argument names."""
    if not given.exists():
        raise UserError(f"{given} does not exist. Give an image, or a folder of images.")
    found = [str(given)] if given.is_file() else find_images(given, frozenset(map(os.path.realpath, skip)))
    if not found:
        raise UserError(f"{given} holds no images. These kinds are read: {' '.join(sorted(EXTENSIONS))}.")
    return found


@contextmanager
def opened(path: str | Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_ASPECT * min(image.size):
                raise UserError(
                    f"{path} is {image.width}x{image.height}. The limits are {MAX_PIXELS // 10**6} megapixels"
                    f" and a shape of {MAX_ASPECT} to 1. Cut it into tiles."
                )
            yield image
    except (OSError, SyntaxError, ValueError) as error:
        cause = "not a grey or colour image" if isinstance(error, UnidentifiedImageError) else error
        raise UserError(f"{path} cannot be read ({cause}). Replace the file or remove it.") from None


def upright_shape(path: str | Path) -> tuple[int, int]:
    """Height and width after EXIF rotation, from the header alone."""
    with opened(path) as image:
        # The base class's reader does not decode a PNG to look for late metadata, and TIFFs open upright.
        turned = image.format != "TIFF" and Image.Image.getexif(image).get(0x0112, 1) > 4
        return (image.width, image.height) if turned else (image.height, image.width)


def read_image(path: str | Path) -> np.ndarray:
    with opened(path) as image:
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            return np.stack([eight_bits(np.asarray(image))] * 3, axis=-1)
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def eight_bits(values: np.ndarray) -> np.ndarray:
    """Sensors fill 10, 12 or 14 of a file's 16 bits, so white is the smallest such range that holds them."""
    values = np.nan_to_num(values.astype(np.float32), posinf=0).clip(min=0)
    top = values.max()
    white = next((2**bits - 1 for bits in (1, 8, 10, 12, 14, 16) if top < 2**bits), top)
    return (values * (255 / white)).round().clip(max=255).astype(np.uint8)


def rescale(pixels: np.ndarray, short_side: tuple[int, int]) -> np.ndarray:
    """An image or a mask at training scale: its short side is brought into the range."""
    height, width = pixels.shape[:2]
    factor = float(np.clip(min(height, width), *short_side)) / min(height, width)
    if factor == 1:
        return pixels
    resample = Image.Resampling.BILINEAR if pixels.ndim == 3 else Image.Resampling.NEAREST
    return np.array(Image.fromarray(pixels).resize((round(width * factor), round(height * factor)), resample))
