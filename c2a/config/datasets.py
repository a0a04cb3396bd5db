"""How a dataset is declared."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from c2a.config.base import Count, OneOrMore, Section

MAX_CLASSES = 250


def mask_value(value: Any) -> int | str:
    if value is None:
        raise ValueError('no value. A bare # starts a comment, so put a colour in quotes: "#RRGGBB"')
    if re.fullmatch(r"#[0-9a-fA-F]{6}", str(value)):
        return str(value).upper()
    if str(value).isdecimal() and int(value) < 2**16:
        return int(value)
    raise ValueError(f'{value!r} is no mask value. Give a number from 0 to 65535 or a colour "#RRGGBB"')


MaskValues = Annotated[list[Annotated[int | str, BeforeValidator(mask_value)]], OneOrMore]


class Folders(Section):
    images: str
    masks: str | None = None


class Dataset(Section):
    format: Literal["folder", "demo"] = "folder"
    root: str = "."
    train: Folders | None = None
    val: Folders | None = None
    classes: dict[str, MaskValues] = Field({}, max_length=MAX_CLASSES)
    ignore: MaskValues = Field([])
    mask_suffix: str | None = None
    group: re.Pattern[str] | None = None
    limit: Count | None = None
    scene: Literal["streets", "dashcam", "rooms"] | None = None

    @model_validator(mode="after")
    def check_whole(self) -> Self:
        if self.format == "demo" and not self.scene:
            raise ValueError("the format demo needs `scene`: streets, dashcam or rooms")
        if self.format == "folder":
            if not (self.train or self.val):
                raise ValueError("say where the files are, as in `train: {images: images, masks: masks}`")
            if not self.classes and any(split and split.masks for split in (self.train, self.val)):
                raise ValueError("name the masks' values, as in `classes: {background: 0, leaf: 255}`")
        owners: dict[int | str, str] = {}
        for owner, values in [*self.classes.items(), ("ignore", self.ignore)]:
            for value in values:
                if owners.setdefault(value, owner) != owner:
                    raise ValueError(f"the value {value} is in '{owners[value]}' and '{owner}'. Keep one")
        return self
