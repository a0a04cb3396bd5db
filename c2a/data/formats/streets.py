"""The 19 classes of Cityscapes, which GTA5 and SYNTHIA are read into."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple

from c2a.data.formats.download import Download
from c2a.data.masks import Values


class Street(NamedTuple):
    cityscapes: int
    synthia: list[int]
    colour: str
    smallest_set: int


CLASSES = {
    "road": Street(7, [3, 22], "#804080", 13),  # SYNTHIA's lane markings are road, as in PixDA
    "sidewalk": Street(8, [4], "#F423E8", 13),
    "building": Street(11, [2], "#464646", 13),
    "wall": Street(12, [21], "#66669C", 16),
    "fence": Street(13, [5], "#BE9999", 16),
    "pole": Street(17, [7], "#999999", 16),
    "traffic light": Street(19, [15], "#FAAA1E", 13),
    "traffic sign": Street(20, [9], "#DCDC00", 13),
    "vegetation": Street(21, [6], "#6B8E23", 13),
    "terrain": Street(22, [16], "#98FB98", 19),
    "sky": Street(23, [1], "#4682B4", 13),
    "person": Street(24, [10], "#DC143C", 13),
    "rider": Street(25, [17], "#FF0000", 13),
    "car": Street(26, [8], "#00008E", 13),
    "truck": Street(27, [18], "#000046", 19),
    "bus": Street(28, [19], "#003C64", 13),
    "train": Street(31, [20], "#005064", 19),
    "motorcycle": Street(32, [12], "#0000E6", 13),
    "bicycle": Street(33, [11], "#770B20", 13),
}


class Streets(Download):
    raw_values = range(35)
    subsets: ClassVar = {
        str(size): [name for name, street in CLASSES.items() if street.smallest_set <= size]
        for size in (16, 13)
    }

    @property
    def own_classes(self) -> Mapping[str, Values]:
        return {name: [street.cityscapes] for name, street in CLASSES.items()}

    @property
    def colours(self) -> list[str]:
        return super().colours if self.declared.classes else [street.colour for street in CLASSES.values()]
