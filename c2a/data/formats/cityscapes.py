"""Cityscapes (Cordts et al., 2016)."""

from typing import ClassVar

from c2a.data.formats.base import Scan
from c2a.data.formats.streets import Streets


def places(archive: str, split: str) -> tuple[str, str]:
    return f"{archive}/{split}", f"{archive}_trainvaltest/{archive}/{split}"


class Reader(Streets):
    homepage = "https://www.cityscapes-dataset.com"
    counts: ClassVar = {"train": 2975, "val": 500}
    groups: ClassVar = {"train": 18, "val": 3}
    layout = (
        "leftImg8bit/{train,val}/<city>/<prefix>_leftImg8bit.png\n"
        "gtFine/{train,val}/<city>/<prefix>_gtFine_labelIds.png"
    )

    def found_splits(self) -> list[str]:
        return [split for split in ("train", "val") if self.locate(*places("leftImg8bit", split))]

    @property
    def group(self) -> str:
        return super().group or "^[^_]+"

    def find(self, split: str) -> Scan:
        return self.paired(
            self.require(*places("leftImg8bit", split)),
            self.locate(*places("gtFine", split)),
            lambda name: name.replace("_leftImg8bit.", "_gtFine_labelIds."),
        )
