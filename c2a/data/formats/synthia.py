"""SYNTHIA-RAND-CITYSCAPES (Ros et al., 2016). The class is in the red channel of a 16-bit PNG."""

from collections.abc import Mapping
from typing import ClassVar

from c2a.data.formats.base import Labels, Sample, Scan
from c2a.data.formats.streets import CLASSES, Streets
from c2a.data.images import opened, read_deep_channels
from c2a.data.masks import Values


class Reader(Streets):
    homepage = "https://synthia-dataset.net (RAND-CITYSCAPES)"
    counts: ClassVar = {"train": 9400}
    layout = "RGB/0000000.png\nGT/LABELS/0000000.png"
    raw_values = range(23)

    @property
    def own_classes(self) -> Mapping[str, Values]:
        return {name: street.synthia for name, street in CLASSES.items()}

    def find(self, split: str) -> Scan:
        return self.paired(self.require("RGB"), self.require("GT/LABELS"))

    def read_mask(self, sample: Sample) -> Labels:
        with opened(str(sample.mask)):  # for its limits and its messages
            return self.legend.translate(read_deep_channels(str(sample.mask))[..., 0])
