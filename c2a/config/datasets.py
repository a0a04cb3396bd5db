"""How a dataset is declared."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from c2a.config.base import Count, OneOrMore, Section

MAX_CLASSES = 250
DRAWN = ("coco", "labelme")  # their files hold shapes with names, not masks with values
DOWNLOADS = ("gta5", "synthia", "cityscapes", "sunrgbd", "nyuv2", "scenenet")
FormatName = Literal[
    "folder",
    "voc",
    "coco",
    "labelme",
    "demo",
    "gta5",
    "synthia",
    "cityscapes",
    "sunrgbd",
    "nyuv2",
    "scenenet",
]
# The keys that only some formats read, and those formats.
READERS = {
    "train": ("folder", "voc", *DRAWN),
    "val": ("folder", "voc", *DRAWN),
    "mask_suffix": ("folder",),
    "uncovered": DRAWN,
    "empty": ("voc", *DRAWN),
    "scene": ("demo",),
}
SPLIT_KEYS = {"folder": "images", "labelme": "images", "coco": "annotations", "voc": "list"}


def mask_value(value: Any, info: ValidationInfo) -> int | str:
    if value is None:
        raise ValueError('no value. A bare # starts a comment, so put a colour in quotes: "#RRGGBB"')
    if info.data.get("format") in DRAWN:
        return str(value)
    if re.fullmatch(r"#[0-9a-fA-F]{6}", str(value)):
        return str(value).upper()
    if str(value).isdecimal() and int(value) < 2**16:
        return int(value)
    raise ValueError(f'{value!r} is no mask value. Give a number from 0 to 65535 or a colour "#RRGGBB"')


MaskValues = Annotated[list[Annotated[int | str, BeforeValidator(mask_value)]], OneOrMore]


def band_number(value: int) -> int:
    if value < 1:
        raise ValueError("bands are counted from 1")
    return value


Band = Annotated[int, AfterValidator(band_number)]


class Split(Section):
    images: str | None = None
    masks: str | None = None
    annotations: str | None = None
    list: str | None = None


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
        for key, formats in READERS.items():
            if self.format not in formats and getattr(self, key) != Dataset.model_fields[key].default:
                raise ValueError(f"the format {self.format} does not read `{key}`. Remove it")
        for split in self.splits.values():
            needed, optional = SPLIT_KEYS[self.format], {"masks"} if self.format == "folder" else set()
            given = set(split.model_dump(exclude_none=True)) - optional
            if given != {needed}:
                also = " and `masks`" if optional else ""
                raise ValueError(f"give `train` and `val` of the format {self.format} just `{needed}`{also}")
        if self.format == "demo" and not self.scene:
            raise ValueError("the format demo needs `scene`: streets, dashcam or rooms")
        if self.format == "folder":
            if not self.splits:
                raise ValueError("say where the files are, as in `train: {images: images, masks: masks}`")
            if not self.classes and any(split.masks for split in self.splits.values()):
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
