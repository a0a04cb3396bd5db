"""The numbers or colours that a mask's file holds, before they are given a meaning."""

from typing import NamedTuple

import numpy as np
from PIL import ImageOps

from c2a.config.datasets import MASK_NUMBERS
from c2a.data.images import has_deep_channels, naming_faults, opened, read_tiff, tiff_layout
from c2a.data.tiff import Layout
from c2a.errors import UserError

JPEG_TINT = 24  # levels by which JPEG moves a grey pixel's channels apart
DECODERS_DIFFER = 4  # levels by which two programs' readings of one JPEG may differ


class MaskFile(NamedTuple):
    values: np.ndarray  # height x width numbers, or height x width x 3 colours
    clear: np.ndarray | None = None  # where it is transparent, if it is anywhere
    is_lossy: bool = False

    def grey(self) -> np.ndarray | None:
        """Its 8-bit levels, unless it has colours or deeper numbers."""
        if self.values.ndim == 3:
            is_grey = np.ptp(self.values, axis=2).max() <= JPEG_TINT * self.is_lossy
            return np.ascontiguousarray(self.values[..., 1]) if is_grey else None
        return self.values if self.values.dtype == np.uint8 else None

    def brightness(self) -> np.ndarray:
        """Of a picture of one class. Paint of any colour on a transparent layer is bright."""
        if self.clear is not None:
            return ~self.clear
        return self.values.max(2) if self.values.ndim == 3 else self.values

    def shows(self, image: np.ndarray | None) -> np.ndarray | None:
        """Where a mask that was painted over a copy of its RGB image still shows the image."""
        if image is None or image.shape[:2] != self.values.shape[:2]:
            return None
        shown = (abs(np.atleast_3d(self.values).astype(np.int16) - image) <= DECODERS_DIFFER).all(2)
        if shown.mean() < 0.2 and self.values.ndim == 3 and not np.ptp(image, axis=2).any():
            is_grey = np.ptp(self.values, axis=2) == 0  # perhaps a copy with another contrast
            own, original = self.values[is_grey, 0], image[is_grey, 0]
            if own.size and np.ptp(own) and np.ptp(original) and np.corrcoef(own, original)[0, 1] > 0.8:
                return is_grey
        return shown


def read_mask_file(place: str, by_colour: bool = False, white: int = 255) -> MaskFile:
    """A palette gives its colours or its indices. `white` is the number for a set bit of a 1-bit file."""
    if (layout := tiff_layout(place)) and not layout.is_picture:
        with naming_faults(place):
            return from_tiff(read_tiff(place, layout), layout, place)
    with opened(place) as mask:
        is_lossy = mask.format in ("JPEG", "MPO") or bool(layout and layout.is_lossy)
        if has_deep_channels(mask):
            raise UserError(f"{place} has several 16-bit channels. Save it with one channel, or with 8 bits.")
        mask.load()
        ImageOps.exif_transpose(mask, in_place=True)
        if mask.mode == "1":
            return MaskFile((np.asarray(mask) > 0) * np.uint8(white))
        if mask.mode in ("LA", "PA") and not (by_colour and mask.mode == "PA"):
            return MaskFile(np.asarray(mask.getchannel(0)), transparent(np.asarray(mask.getchannel(1))))
        if len(mask.getbands()) == 1 and not (by_colour and mask.mode == "P"):
            return MaskFile(whole_numbers(np.asarray(mask)), None, is_lossy)
        if not mask.has_transparency_data:
            return MaskFile(np.asarray(mask.convert("RGB")), None, is_lossy)
        values = np.asarray(mask.convert("RGBA"))
        return MaskFile(values[..., :3], transparent(values[..., 3]))


def transparent(alpha: np.ndarray) -> np.ndarray | None:
    """Soft edges are split at half the paint's own opacity."""
    clear = alpha <= alpha.max() // 2
    return clear if clear.any() else None


def from_tiff(values: np.ndarray, layout: Layout, place: str) -> MaskFile:
    clear = transparent(values[..., -1]) if layout.has_alpha else None
    values = values[..., :-1] if layout.has_alpha else values
    is_one_page = layout.pages.shape[1] == 1
    # A stack of three label slices is easily saved as the planes of one colour image.
    is_planes = layout.page_axes == "CSYX" and values.max() < JPEG_TINT and np.ptp(values, axis=2).any()
    if values.shape[2] >= 3 and values.dtype == np.uint8 and is_one_page and not is_planes:
        return MaskFile(values[..., :3], clear, layout.is_lossy)
    if values.shape[2] > 1:
        raise UserError(
            f"{place} has {values.shape[2]} channels. Save it with one. If they are a stack's slices,"
            " save it and its image with the axes ZYX."
        )
    numbers = values[..., 0]
    is_odd = layout.no_data is not None and not MASK_NUMBERS[0] <= layout.no_data <= MASK_NUMBERS[-1]
    if is_odd:  # no data is no label, and such a value could not be listed in `ignore`
        clear = (numbers == layout.no_data) | np.isnan(numbers)
        numbers = np.where(clear, np.int32(-1), numbers)
    return MaskFile(whole_numbers(numbers), clear if not is_odd else None, layout.is_lossy)


def whole_numbers(values: np.ndarray) -> np.ndarray:
    """In the smallest of the types that the legend reads."""
    if values.dtype in (np.uint8, np.uint16):
        return values
    low, high = values.min(), values.max()
    is_whole = values.dtype.kind != "f" or (values == values.round()).all()
    if not is_whole and 0 <= low <= high <= 1:  # black and white, with soft edges
        return (values * 255).round().astype(np.uint8)
    if not (is_whole and MASK_NUMBERS[0] <= int(max(low, -1e9)) and high <= MASK_NUMBERS[-1]):
        raise ValueError(f"its values are not whole numbers from {MASK_NUMBERS[0]} to {MASK_NUMBERS[-1]}")
    return values.astype(np.uint8 if low >= 0 and high < 256 else np.int32)
