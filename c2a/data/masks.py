"""Mask files as class indices."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from PIL import Image

from c2a.config.datasets import UNPAINTED
from c2a.data.edges import MIDDLE, blended, is_soft_black_and_white
from c2a.data.mask_files import MaskFile, read_mask_file
from c2a.errors import UserError

VOID = 255
PADDING = 254
UNDECLARED = 253
COLOUR = 1 << 24  # keeps a packed colour apart from a number
GREY = 0x010101
BLANK = 1 << 20  # the code of `unpainted`, which no number or colour has
MAX_STRAY_SHARE = 0.001
MANY_VALUES = 8  # more undeclared numbers than this in one mask may come from smoothing
Values = Sequence[int | str]


def code_of(value: int | str) -> int:
    if isinstance(value, int):
        return value % COLOUR
    return BLANK if value == UNPAINTED else COLOUR | int(value[1:], 16)


def value_of(code: int) -> int | str:
    if code >= COLOUR:
        return f"#{code - COLOUR:06X}"
    return UNPAINTED if code == BLANK else code - COLOUR * (code > BLANK)


def codes_of(values: np.ndarray) -> np.ndarray:
    """One whole number for each pixel's number or colour."""
    if values.ndim == 2:
        return values if values.dtype.kind == "u" else values.astype(np.int32) % COLOUR
    red, green, blue = (values[..., channel].astype(np.int32) for channel in range(3))
    return COLOUR | red << 16 | green << 8 | blue


class Legend:
    """Turns the raw values of masks into class indices. Undeclared values become void, and are counted."""

    def __init__(self, classes: Mapping[str, Values], ignore: Values) -> None:
        declared = {code_of(v): index for index, values in enumerate(classes.values()) for v in values}
        self.by_colour = any(code >= COLOUR for code in declared)
        self.white_is_one = 1 in declared
        declared |= {code_of(value): VOID for value in ignore}
        self.unpainted = declared.get(BLANK)
        # A grey level means the same whether the file holds it as a number or as a colour.
        twins = {level: COLOUR | level * GREY for level in range(256)}
        twins |= {colour: level for level, colour in twins.items()}
        declared = {twins[code]: index for code, index in declared.items() if code in twins} | declared
        self.is_black_and_white = declared.keys() == {0, 255, twins[0], twins[255]}
        self.table = np.zeros(2 * COLOUR, np.uint8)  # untouched pages take no memory
        self.table[list(declared)] = [index ^ UNDECLARED for index in declared.values()]

    def read(
        self, place: str, image: Callable[[], np.ndarray | None] = lambda: None
    ) -> tuple[np.ndarray, Counter[str]]:
        """`image` gives the RGB image, in case the mask was painted over a copy of it."""
        mask = read_mask_file(place, self.by_colour, 1 if self.white_is_one else 255)
        codes = codes_of(mask.values)
        labels = self.look_up(codes)
        if mask.clear is not None:
            unknown = mask.clear & (labels == UNDECLARED)
            labels[unknown if self.unpainted is None else mask.clear] = (
                VOID if self.unpainted is None else self.unpainted
            )
        if not mask.is_lossy and not (labels == UNDECLARED).any():
            return labels, Counter()
        if self.is_black_and_white and (sharp := sharpened(mask)) is not None:
            return self.look_up(sharp), Counter()
        refuse_lossy(mask, place)
        if self.unpainted is not None and (shown := mask.shows(image())) is not None:
            labels[shown & (labels == UNDECLARED)] = self.unpainted
        unknown = labels == UNDECLARED
        if (mask.values.ndim == 3 and self.by_colour) or len(np.unique(codes[unknown])) > MANY_VALUES:
            labels[unknown] = np.where(blended(mask.values, unknown), VOID, UNDECLARED)
        return self.count_strays(labels, codes)

    def look_up(self, codes: np.ndarray) -> np.ndarray:
        if codes.dtype != np.uint8:
            return self.table[codes] ^ np.uint8(UNDECLARED)
        # Several times as fast as NumPy's indexing.
        looked_up = bytearray(codes.tobytes()).translate(bytes(self.table[:256] ^ UNDECLARED))
        return np.frombuffer(looked_up, np.uint8).reshape(codes.shape)

    def translate(self, codes: np.ndarray) -> tuple[np.ndarray, Counter[str]]:
        return self.count_strays(self.look_up(codes), codes)

    def count_strays(self, labels: np.ndarray, codes: np.ndarray) -> tuple[np.ndarray, Counter[str]]:
        unknown = labels == UNDECLARED
        labels[unknown] = VOID
        values, counts = np.unique(codes[unknown], return_counts=True)
        return labels, Counter(dict(zip(map(self.spell, values.tolist()), counts.tolist(), strict=True)))

    def spell(self, code: int) -> str:
        if code < COLOUR:
            return str(value_of(code))
        is_number = not self.by_colour and (code - COLOUR) % GREY == 0
        return str(code & 255) if is_number else f'"{value_of(code)}"'


def sharpened(mask: MaskFile) -> np.ndarray | None:
    """A black-and-white mask with soft edges, split at the middle. Any other gives nothing."""
    grey = mask.grey()
    if grey is None or not is_soft_black_and_white(grey, mask.is_lossy):
        return None
    return (grey >= MIDDLE) * np.uint8(255)


def refuse_lossy(mask: MaskFile, place: str) -> None:
    if mask.is_lossy:
        raise UserError(
            f"{place} is a JPEG, which blurs a mask's values. Export the masks again as PNG. Only black and"
            " white ones can be read as JPEG, with the classes 0 and 255."
        )


def count_labels(labels: np.ndarray) -> np.ndarray:
    """Pixels of each of the 256 values. NumPy's count would first copy them into 64 bits."""
    return np.array(Image.fromarray(labels).histogram())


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
