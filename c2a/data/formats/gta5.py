"""GTA5 (Richter et al., 2016). A mask's palette index is the raw id; its colours are ambiguous."""

from typing import ClassVar

from c2a.data.formats.base import KnownMisfit, Scan
from c2a.data.formats.streets import Streets


class Reader(Streets):
    homepage = "https://download.visinf.tu-darmstadt.de/data/from_games"
    counts: ClassVar = {"train": 24_966}
    layout = "images/00001.png\nlabels/00001.png"
    misfit = KnownMisfit

    def find(self, split: str) -> Scan:
        return self.paired(self.require("images"), self.require("labels"))
