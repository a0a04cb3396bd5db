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
ORIENTATION, SAMPLES_PER_PIXEL = 274, 277  # tags of EXIF and TIFF
BANDS_REMEDY = "Only grey and colour images are read, so save three of its bands as RGB."
Image.MAX_IMAGE_PIXELS = None  # `opened` has its own limit, with a message that names the file


def find_images(folder: str | Path, skip: frozenset[str] = frozenset()) -> list[str]:
    return find_files(folder, EXTENSIONS, skip)


def find_files(
    folder: str | Path, extensions: frozenset[str], skip: frozenset[str] = frozenset()
) -> list[str]:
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
            if not name.startswith(".") and name[name.rfind(".") :].lower() in extensions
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
def opened(path: str | os.PathLike[str]) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_ASPECT * min(image.size):
                raise UserError(
                    f"{path} is {image.width}x{image.height}. The limits are {MAX_PIXELS // 10**6} megapixels"
                    f" and a shape of {MAX_ASPECT} to 1. Cut it into tiles."
                )
            yield image
    except (OSError, SyntaxError, ValueError) as error:
        unknown = isinstance(error, UnidentifiedImageError)
        if unknown and str(path).lower().endswith((".tif", ".tiff")):
            raise UserError(f"{path} is damaged, or has too many bands or bits. {BANDS_REMEDY}") from None
        cause = "not a grey or colour image" if unknown else error
        raise UserError(f"{path} cannot be read ({cause}). Replace the file or remove it.") from None


def upright_shape(path: str | Path) -> tuple[int, int]:
    """Height and width after EXIF rotation, from the header alone."""
    with opened(path) as image:
        # The base class's reader does not decode a PNG to look for late metadata, and TIFFs open upright.
        turned = image.format != "TIFF" and Image.Image.getexif(image).get(ORIENTATION, 1) > 4
        return (image.width, image.height) if turned else (image.height, image.width)


def read_image(path: str | os.PathLike[str], rough: bool = False) -> np.ndarray:
    """`rough` lets a JPEG come at an eighth of its size, which is quicker and meets the same faults."""
    with opened(path) as image:
        if rough:
            image.draft(None, (1, 1))
        refuse_extra_bands(image, path)
        if has_deep_channels(image):
            return as_rgb(read_deep_channels(path))
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return picture_pixels(image)


def refuse_extra_bands(image: Image.Image, path: str | os.PathLike[str]) -> None:
    """Pillow would drop them in silence."""
    tags = getattr(image, "tag_v2", {})
    if tags.get(SAMPLES_PER_PIXEL, 1) > 4:
        raise UserError(f"{path} has {tags[SAMPLES_PER_PIXEL]} bands. {BANDS_REMEDY}")


def has_deep_channels(image: Image.Image) -> bool:
    """Several channels of 16 bits, of which Pillow would keep only the high bytes."""
    return len(image.getbands()) > 1 and ";16" in str(getattr(image, "tile", "")) and image.format != "BMP"


def read_deep_channels(path: str | os.PathLike[str]) -> np.ndarray:
    import cv2  # slow to import, and seldom needed

    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise ValueError("it is damaged")
    return pixels[..., ::-1]


def picture_pixels(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        return as_rgb(np.asarray(image))
    image = image.convert("RGBA") if image.mode == "P" else image  # or Pillow warns of its transparency
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def as_rgb(image: str | os.PathLike[str] | Image.Image | np.ndarray) -> np.ndarray:
    """Height x width x 3, in 8 bits."""
    if isinstance(image, Image.Image):
        return picture_pixels(ImageOps.exif_transpose(image))
    if not isinstance(image, np.ndarray):
        return read_image(image)
    planes = image[..., None] if image.ndim == 2 else image
    if planes.ndim != 3 or planes.shape[2] > 4 or not planes.size:
        raise UserError(
            f"an array of shape {image.shape} is no image. Give height x width x 1 to 4 channels."
        )
    planes = planes[..., :3] if planes.shape[2] >= 3 else planes[..., :1]
    planes = planes if planes.dtype == np.uint8 else eight_bits(planes)
    return np.require(planes.repeat(3, 2) if planes.shape[2] == 1 else planes, requirements=["C", "W"])


def eight_bits(values: np.ndarray) -> np.ndarray:
    """Sensors fill 10, 12 or 14 of a file's 16 bits, so white is the smallest such range that holds them."""
    values = np.nan_to_num(values.astype(np.float32), copy=False, posinf=0)
    top = values.max()
    values *= 255 / next((2**bits - 1 for bits in (1, 8, 10, 12, 14, 16) if top < 2**bits), top)
    return values.round(out=values).clip(0, 255, out=values).astype(np.uint8)
