"""SUN RGB-D (Song et al., 2015), as Ankur Handa packaged it."""

import os
from typing import ClassVar

import numpy as np

from c2a.data.formats.base import Labels, Sample, Scan
from c2a.data.formats.download import number_of
from c2a.data.formats.rooms import FROM_40, Rooms
from c2a.data.images import opened

TEST_IMAGES = 5050
ARCHIVES = {"train": "train", "val": "test"}


def places(archive: str) -> tuple[str, str]:
    return archive, f"{archive}/{archive}"


class Reader(Rooms):
    homepage = "https://github.com/ankurhanda/sunrgbd-meta-data"
    counts: ClassVar = {"train": 5285, "val": TEST_IMAGES}
    layout = (
        "SUNRGBD-{train,test}_images/img-000001.jpg\n"
        "{train,test}13labels/img13labels-000001.png, or sunrgbd_train_test_labels/img-000001.png"
    )

    def found_splits(self) -> list[str]:
        return [split for split, name in ARCHIVES.items() if self.locate(f"SUNRGBD-{name}_images")]

    def find(self, split: str) -> Scan:
        images = self.require(f"SUNRGBD-{ARCHIVES[split]}_images")
        if masks := self.locate(*reversed(places(f"{ARCHIVES[split]}13labels"))):
            return self.paired(images, masks, lambda name: f"img13labels-{number_of(name):06}.png")
        # One folder numbers the test masks first, so a training image's own name finds the wrong mask.
        masks = self.locate(*reversed(places("sunrgbd_train_test_labels")))
        offset = TEST_IMAGES if split == "train" else 0
        return self.paired(images, masks, lambda name: f"img-{number_of(name) + offset:06}.png")

    def read_mask(self, sample: Sample) -> Labels:
        path = str(sample.mask)
        if os.path.basename(path).startswith("img13labels"):
            return super().read_mask(sample)
        with opened(path) as mask:
            values = np.asarray(mask)
            if values.ndim > 2 or values.max() >= len(FROM_40):
                raise ValueError("it is not a mask of SUN RGB-D's 37 classes")
        return self.legend.translate(FROM_40[values])
