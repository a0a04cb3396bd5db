"""How a dataset is declared."""

import re
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from c2a.config.base import Count, OneOrMore, Section, as_list

MAX_CLASSES = 250
MASK_NUMBERS = range(-(2**15), 2**16)
UNPAINTED = "unpainted"  # the value of a mask's pixels that are transparent, or that still show the image


class FormatKeys(NamedTuple):
    """What a format reads of `train` and `val`, and of the keys that not all formats read."""

    split: tuple[str, ...] = ()
    own: tuple[str, ...] = ()


SHAPE_KEYS = ("uncovered", "empty", "line_width")
# Each has a file of its name in c2a/data/formats.
FORMATS = {
    "folder": FormatKeys(("images", "masks"), ("mask_suffix", "accept")),
    "class_folders": FormatKeys(("images", "masks"), ("mask_suffix", "uncovered")),
    "voc": FormatKeys(("list",), ("empty", "accept")),
    "nnunet": FormatKeys((), ("accept",)),
    "coco": FormatKeys(("annotations",), SHAPE_KEYS),
    "cvat": FormatKeys(("annotations",), SHAPE_KEYS),
    "label_studio": FormatKeys(("annotations",), SHAPE_KEYS),
    "labelme": FormatKeys(("images",), (*SHAPE_KEYS, "accept")),
    "yolo": FormatKeys(("images",), ("uncovered", "empty")),
    "demo": FormatKeys((), ("scene",)),
    **dict.fromkeys(("gta5", "synthia", "cityscapes", "sunrgbd", "nyuv2", "scenenet"), FormatKeys()),
}
OWN_FORMATS = tuple(FORMATS)[: list(FORMATS).index("demo")]
DOWNLOADS = tuple(FORMATS)[len(OWN_FORMATS) + 1 :]
DRAWN = tuple(name for name, keys in FORMATS.items() if "uncovered" in keys.own)  # names, not mask values
if TYPE_CHECKING:
    FormatName = str
else:
    FormatName = Literal[tuple(FORMATS)]


def mask_value(value: Any, info: ValidationInfo) -> int | str:
    if value is None:
        raise ValueError('no value. A bare # starts a comment, so put a colour in quotes: "#RRGGBB"')
    if info.data.get("format") in DRAWN:
        return str(value)
    if re.fullmatch(r"#[0-9a-fA-F]{6}", str(value)):
        return str(value).upper()
    if value == UNPAINTED:
        return value
    if re.fullmatch(r"-?\d+", str(value)) and int(value) in MASK_NUMBERS:
        return int(value)
    raise ValueError(
        f"{value!r} is no mask value. Give a number from {MASK_NUMBERS[0]} to {MASK_NUMBERS[-1]},"
        f' a colour "#RRGGBB" or {UNPAINTED}'
    )


MaskValues = Annotated[list[Annotated[int | str, BeforeValidator(mask_value)]], OneOrMore]


def band_number(value: int) -> int:
    if value < 1:
        raise ValueError("bands are counted from 1")
    return value


Band = Annotated[int, AfterValidator(band_number)]


Folders = str | Annotated[list[str], Field(min_length=1)] | None


class Split(Section):
    images: Folders = None
    masks: Folders = None
    annotations: str | None = None
    list: str | None = None

    @property
    def image_folders(self) -> tuple[str, ...]:
        return tuple(each.replace("\\", "/") for each in as_list(self.images or []))

    @property
    def mask_folders(self) -> tuple[str, ...]:
        return tuple(each.replace("\\", "/") for each in as_list(self.masks or []))


class Dataset(Section):
    format: FormatName = "folder"
    root: str = "."
    train: Split | None = None
    val: Split | None = None
    unlabelled: str | None = None
    classes: dict[str, MaskValues] = Field({}, max_length=MAX_CLASSES)
    ignore: MaskValues = Field([])
    mask_suffix: str | None = None
    uncovered: str = "background"
    empty: Literal["unlabelled", "background"] = "unlabelled"
    line_width: Annotated[int, Field(ge=1, le=1000)] = 10  # labelme's own
    accept: Annotated[list[str], OneOrMore] = Field([])
    group: re.Pattern[str] | None = None
    bands: Annotated[list[Band], OneOrMore, Field(min_length=1, max_length=3)] | None = None
    range: tuple[float, float] | None = None
    limit: Count | None = None
    scene: Literal["streets", "dashcam", "rooms"] | None = None

    @property
    def splits(self) -> dict[str, Split]:
        """Those that are spelled out."""
        return {name: split for name, split in (("train", self.train), ("val", self.val)) if split}

    @field_validator("classes", mode="before")
    @classmethod
    def name_listed_classes(cls, given: Any, info: ValidationInfo) -> Any:
        if isinstance(given, list) and info.data.get("format") in DRAWN:
            return {str(name): name for name in given}
        return given

    @field_validator("range", mode="before")
    @classmethod
    def check_range(cls, given: Any) -> Any:
        is_pair = isinstance(given, list | tuple) and len(given) == 2 and None not in given
        if given is not None and not (is_pair and float(given[0]) < float(given[1])):
            raise ValueError("give the value that is black and a higher one that is white, as in [0, 4095]")
        return given

    @model_validator(mode="after")
    def check_keys(self) -> Self:
        keys = FORMATS[self.format]
        read = {*keys.own, *(("train", "val") if keys.split else ())}
        for key in sorted({"train", "val"}.union(*(each.own for each in FORMATS.values())) - read):
            if getattr(self, key) != Dataset.model_fields[key].default:
                raise ValueError(f"the format {self.format} does not read `{key}`. Remove it")
        for split in self.splits.values():
            given = set(split.model_dump(exclude_none=True))
            if given != set(keys.split) and (self.format, given) != ("folder", {"images"}):
                needed = " and ".join(f"`{key}`" for key in keys.split)
                raise ValueError(f"give `train` and `val` of the format {self.format} just {needed}")
            if split.masks and len(split.image_folders) != len(split.mask_folders):
                raise ValueError("list as many folders of masks as of images, in the same order")
        if self.format == "demo" and not self.scene:
            raise ValueError("the format demo needs `scene`: streets, dashcam or rooms")
        if "masks" in keys.split and not self.splits:
            raise ValueError("say where the files are, as in `train: {images: images, masks: masks}`")
        if self.format == "folder" and not self.classes and any(each.masks for each in self.splits.values()):
            raise ValueError("name the masks' values, as in `classes: {background: 0, leaf: 255}`")
        return self

    @model_validator(mode="after")
    def check_values(self) -> Self:
        owners: dict[int | str, str] = {}
        for owner, values in [*self.classes.items(), ("ignore", self.ignore)]:
            for value in values:
                if owners.setdefault(value, owner) != owner:
                    raise ValueError(f"the value {value} is in '{owners[value]}' and '{owner}'. Keep one")
        return self
