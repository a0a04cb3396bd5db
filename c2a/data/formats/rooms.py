"""The 13 indoor classes, which files number from 1."""

from collections.abc import Mapping

import numpy as np

from c2a.data.formats.download import Download
from c2a.data.masks import Values

CLASSES = "bed books ceiling chair floor furniture objects picture sofa table tv wall window"
OF_40 = "12 5 6 1 4 9 10 12 13 6 8 6 13 10 6 13 6 7 7 5 7 3 2 6 11 7 7 7 7 7 7 6 7 7 7 7 7 7 6 7"
FROM_40 = np.array([0, *map(int, OF_40.split())], np.uint8)
NUMBERS = {name: number for number, name in enumerate(CLASSES.split(), 1)}


class Rooms(Download):
    raw_values = range(14)

    @property
    def own_classes(self) -> Mapping[str, Values]:
        return {name: [number] for name, number in NUMBERS.items()}
