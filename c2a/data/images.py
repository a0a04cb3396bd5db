"""Image files as RGB arrays, read the same way for training and prediction."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from c2a.data import tiff
from c2a.data.files import split_place
from c2a.data.intensity import Intensity, three, to_8_bits
from c2a.errors import UserError

MAX_PIXELS = 250_000_000
MAX_VALUES = 4 * MAX_PIXELS
MAX_ASPECT = 16
PLAIN = Intensity()
Image.MAX_IMAGE_PIXELS = None  # `check_size` is the limit, with a message that names the file


@contextmanager
def naming_faults(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except (OSError, SyntaxError, ValueError, RuntimeError, LookupError, struct.error) as error:
        cause = "not a grey or colour image" if isinstance(error, UnidentifiedImageError) else error
        raise UserError(f"{path} cannot be read ({cause}). Save it again, or restore it.") from None


def check_size(path: str | os.PathLike[str], height: int, width: int, bands: int = 1) -> None:
    pixels = height * width
    if (
        pixels > MAX_PIXELS
        or pixels * bands > MAX_VALUES
        or max(height, width) > MAX_ASPECT * min(height, width)
    ):
        raise UserError(
            f"{path} is {width}x{height}. The limits are {MAX_PIXELS // 10**6} megapixels, a billion values"
            f" in all bands and a shape of {MAX_ASPECT} to 1. Cut it into tiles."
        )


@contextmanager
def opened(place: str | os.PathLike[str], content: bytes | None = None) -> Iterator[Image.Image]:
    """`content` is an image that is embedded in another file."""
    path, part = split_place(os.fspath(place))
    with naming_faults(place), Image.open(path if content is None else io.BytesIO(content)) as image:
        if part.isdecimal():
            image.seek(int(tiff.layout(path).pages[int(part) - 1, 0]))
        check_size(place, image.height, image.width)
        yield image


def tiff_layout(place: str) -> tiff.Layout | None:
    path = split_place(place)[0]
    with naming_faults(place):
        layout = tiff.layout(path) if tiff.is_tiff(path) else None
    if layout:
        check_size(path, *layout.size, layout.bands)
    return layout


def slices(path: str, bands: object = None) -> list[str]:
    """The places of a file's images. Where `bands` are chosen, pages of a single band are the bands."""
    layout = tiff_layout(path)
    if not layout or len(layout.pages) == 1 or (bands and layout.bands == 1):
        return [path]
    return [f"{path}::{number + 1}" for number in range(len(layout.pages))]


def readable_slices(place: str, pages_are_bands: bool = False) -> list[str]:
    with suppress(UserError):  # reading the file will say what is wrong
        return slices(place, pages_are_bands)
    return [place]


def orientation_of(image: Image.Image) -> int:
    # The base class's reader does not decode a PNG to look for late metadata, and TIFFs open upright.
    return 1 if image.format == "TIFF" else Image.Image.getexif(image).get(tiff.ORIENTATION, 1)


def upright_shape(place: str | os.PathLike[str], content: bytes | None = None) -> tuple[int, int]:
    """Height and width after EXIF rotation, from the header alone."""
    if layout := tiff_layout(os.fspath(place)):
        return layout.size
    with opened(place, content) as image:
        return (image.width, image.height) if orientation_of(image) > 4 else (image.height, image.width)


def read_values(place: str, rough: bool = False, content: bytes | None = None) -> np.ndarray:
    """Height x width x bands, upright and without alpha. The pages of a whole stack come as bands.

    `rough` lets a JPEG come at an eighth of its size, which is quicker and meets the same faults.
    """
    if (layout := tiff_layout(place)) and not layout.is_picture:
        values = read_tiff(place, layout)
        values = values[..., :-1] if layout.has_alpha else values
        if layout.no_data is not None and values.dtype != np.uint8:
            with np.errstate(over="ignore"):
                return np.where(values == layout.no_data, np.float32("nan"), values)
        return values
    with opened(place, content) as image:
        if rough:
            image.draft(None, (1, 1))
        if has_deep_channels(image) and content is None:
            return read_deep_channels(place)
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        return picture_values(image)


def read_tiff(place: str, layout: tiff.Layout) -> np.ndarray:
    path, part = split_place(place)
    indices = [int(part) - 1] if part else range(len(layout.pages))
    check_size(path, *layout.size, layout.bands * len(indices))
    with naming_faults(place):
        read = [tiff.read_slice(path, index) for index in indices]
    return np.concatenate(read, 2) if read[1:] else read[0]


def has_deep_channels(image: Image.Image) -> bool:
    """Several channels of 16 bits, of which Pillow would keep only the high bytes."""
    return len(image.getbands()) > 1 and ";16" in str(getattr(image, "tile", "")) and image.format != "BMP"


def read_deep_channels(path: str | os.PathLike[str]) -> np.ndarray:
    import cv2  # slow to import, and seldom needed

    pixels = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH)
    if pixels is None:
        raise ValueError("it is damaged")
    return pixels[..., ::-1]


def picture_values(image: Image.Image) -> np.ndarray:
    if image.mode.startswith(("I", "F")):
        return np.asarray(image)[..., None]
    if image.mode in ("1", "L", "LA"):
        return np.asarray(image.convert("L"))[..., None]
    image = image.convert("RGBA") if image.mode == "P" else image  # or Pillow warns of its transparency
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def read_image(
    place: str | os.PathLike[str], intensity: Intensity = PLAIN, rough: bool = False
) -> np.ndarray:
    place = os.fspath(place)
    if not split_place(place)[1] and len(parts := slices(place, intensity.bands)) > 1:
        raise UserError(
            f"{place} is a stack of {len(parts)} slices. Give one of them, such as {parts[0]},"
            " or use `c2a predict`, which writes a stack."
        )
    return render(read_values(place, rough), intensity, place)


def as_rgb(
    image: str | os.PathLike[str] | Image.Image | np.ndarray, intensity: Intensity = PLAIN
) -> np.ndarray:
    """Height x width x 3, in 8 bits."""
    if isinstance(image, Image.Image):
        return render(picture_values(ImageOps.exif_transpose(image)), intensity, "the image")
    if not isinstance(image, np.ndarray):
        return read_image(image, intensity)
    values = image[..., None] if image.ndim == 2 else image
    if values.ndim != 3 or not values.size or (values.shape[2] > 4 and not intensity.bands):
        raise UserError(
            f"an array of shape {image.shape} is no image. Give height x width x 1 to 4 channels."
        )
    has_alpha = values.shape[2] == 2 and not intensity.bands
    return render(values[..., :1] if has_alpha else values, intensity, "the array")


def render(values: np.ndarray, intensity: Intensity, name: str) -> np.ndarray:
    count = values.shape[2]
    bands = intensity.bands or three(range(1, min(count, 3) + 1))
    if max(bands) > count:
        raise UserError(
            f"{name} has no band {max(bands)}, as it has {count}. The model or the dataset's `bands` reads"
            f" {sorted(set(bands))}, counted from 1. Give images with the bands of the training images."
        )
    chosen = values[..., :3] if bands == (1, 2, 3) else values[..., [band - 1 for band in bands]]
    return np.require(to_8_bits(chosen, intensity.range), requirements=["C", "W"])
