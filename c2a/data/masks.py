"""Mask files as class indices."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image, ImageOps

from c2a.data.images import has_deep_channels, opened
from c2a.errors import UserError

VOID = 255
PADDING = 254
UNDECLARED = 253
COLOUR = 1 << 24  # keeps a packed colour apart from a number
GREY = 0x010101
MAX_STRAY_SHARE = 0.001
Values = Sequence[int | str]


def code_of(value: int | str) -> int:
    return value if isinstance(value, int) else COLOUR | int(value[1:], 16)


def pack_colours(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = (rgb[..., channel].astype(np.int32) for channel in range(3))
    return COLOUR | red << 16 | green << 8 | blue


class Legend:
    """Turns the raw values of masks into class indices. Undeclared values become void, and are counted."""

    def __init__(self, classes: Mapping[str, Values], ignore: Values) -> None:
        declared = {code_of(v): index for index, values in enumerate(classes.values()) for v in values}
        self.by_colour = any(code >= COLOUR for code in declared)
        self.white_is_one = 1 in declared
        declared |= {code_of(value): VOID for value in ignore}
        # A grey level means the same whether the file holds it as a number or as a colour.
        twins = {level: COLOUR | level * GREY for level in range(256)}
        twins |= {colour: level for level, colour in twins.items()}
        declared = {twins[code]: index for code, index in declared.items() if code in twins} | declared
        self.table = np.zeros(2 * COLOUR, np.uint8)  # untouched pages take no memory
        self.table[list(declared)] = [index ^ UNDECLARED for index in declared.values()]

    def read(self, path: str) -> tuple[np.ndarray, Counter[str]]:
        with opened(path) as mask:
            refuse_lossy(mask, path)
            mask.load()
            ImageOps.exif_transpose(mask, in_place=True)
            clear = np.asarray(mask.getchannel("A")) == 0 if mask.mode in ("RGBA", "LA") else None
            return self.translate(self.codes(mask), clear)

    def codes(self, mask: Image.Image) -> np.ndarray:
        if mask.mode == "1":
            return np.where(np.asarray(mask), 1 if self.white_is_one else 255, 0)
        if mask.mode in ("P", "PA") and self.by_colour:
            return pack_colours(np.asarray(mask.convert("RGBA")))
        if mask.mode in ("LA", "PA"):
            return np.asarray(mask.getchannel(0))
        if len(mask.getbands()) > 1:
            return pack_colours(np.asarray(mask.convert("RGB")))
        values = np.asarray(mask)
        if mask.mode in ("I", "F") and (values != values.astype(np.uint16)).any():
            raise ValueError("its values are not whole numbers from 0 to 65535")
        return values.astype(np.uint16) if mask.mode == "F" else values

    def translate(
        self, codes: np.ndarray, clear: np.ndarray | None = None
    ) -> tuple[np.ndarray, Counter[str]]:
        if codes.dtype == np.uint8:  # several times as fast as NumPy's indexing
            looked_up = bytearray(codes.tobytes()).translate(bytes(self.table[:256] ^ UNDECLARED))
            labels = np.frombuffer(looked_up, np.uint8).reshape(codes.shape)
        else:
            labels = self.table[codes] ^ np.uint8(UNDECLARED)
        unknown = labels == UNDECLARED
        if not unknown.any():
            return labels, Counter()
        labels[unknown] = VOID
        values, counts = np.unique(codes[unknown if clear is None else unknown & ~clear], return_counts=True)
        return labels, Counter(dict(zip(map(self.spell, values.tolist()), counts.tolist(), strict=True)))

    def spell(self, code: int) -> str:
        if code < COLOUR:
            return str(code)
        is_number = not self.by_colour and (code - COLOUR) % GREY == 0
        return str(code & 255) if is_number else f'"#{code - COLOUR:06X}"'


def count_labels(labels: np.ndarray) -> np.ndarray:
    """Pixels of each of the 256 values. NumPy's count would first copy them into 64 bits."""
    return np.array(Image.fromarray(labels).histogram())


def refuse_lossy(mask: Image.Image, path: str) -> None:
    if mask.format in ("JPEG", "MPO"):
        raise UserError(f"{path} is a JPEG, which blurs a mask's values. Export the masks again as PNG.")
    if has_deep_channels(mask):
        raise UserError(f"{path} has several 16-bit channels. Save it with one channel, or with 8 bits.")


class Strays:
    """Undeclared values over many masks: a few are a paint tool's, more are a fault."""

    def __init__(self) -> None:
        self.pixels = 0
        self.counts: Counter[str] = Counter()
        self.examples: dict[str, str] = {}

    def add(self, path: str, pixels: int, counts: Counter[str]) -> None:
        self.pixels += pixels
        self.counts.update(counts)
        for value in counts:
            self.examples.setdefault(value, path)

    @property
    def too_many(self) -> bool:
        return self.counts.total() > MAX_STRAY_SHARE * self.pixels

    def fault(self, dataset: str) -> UserError:
        listed = ", ".join(f"{value} (in {self.examples[value]})" for value, _ in self.counts.most_common(8))
        return UserError(
            f"{self.counts.total() / self.pixels:.1%} of the mask pixels of '{dataset}' have undeclared"
            f" values: {listed}. Add each to datasets.{dataset}.classes or datasets.{dataset}.ignore."
        )
