"""SceneNet RGB-D (McCormac et al., 2017). Of its five million frames, a fixed sample is read."""

import os
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from c2a.data.formats.base import Labels, Sample, Scan
from c2a.data.formats.rooms import NUMBERS, Rooms
from c2a.data.formats.scenenet_index import read_index
from c2a.data.images import opened
from c2a.data.splits import shuffled
from c2a.errors import UserError
from c2a.hashing import Hashes, digest

FRAMES = {"train": 15_000, "val": 1000}
TRAJECTORY_FRAMES = [str(frame) for frame in range(0, 7500, 25)]
STRIDE = 113  # shares no factor with 300, and keeps a trajectory's frames far apart
CLASS_FILE = "wnid_to_class.txt"
cached_index = cache(read_index)


class Reader(Rooms):
    homepage = (
        "https://robotvault.bitbucket.io/scenenet-rgbd.html and https://github.com/jmccormac/pySceneNetRGBD"
    )
    counts: ClassVar = FRAMES
    layout = (
        "{train,val}/<shard>/<trajectory>/photo/<frame>.jpg\n"
        "{train,val}/<shard>/<trajectory>/instance/<frame>.png\n"
        f"train_protobufs/scenenet_rgbd_train_<shard>.pb\nscenenet_rgbd_val.pb\n{CLASS_FILE}"
    )

    def found_splits(self) -> list[str]:
        return [split for split in FRAMES if (self.root / split).is_dir()]

    def find(self, split: str) -> Scan:
        self.require(f"{split}/*/*/photo")
        wanted = (split == "train" and self.declared.limit) or FRAMES[split]
        folders = [path.relative_to(self.root) for path in self.root.glob(f"{split}/[0-9]*/[0-9]*")]
        trajectories = shuffled(map(str, folders), "trajectories")[:wanted]
        each = -(-wanted // max(len(trajectories), 1))
        return sorted([sample for name in trajectories for sample in self.frames(name, each)][:wanted]), []

    def frames(self, trajectory: str, count: int) -> list[Sample]:
        """Asks for frames by name, since listing all the folders would take minutes."""
        first, found = int(digest(trajectory), 16), list[Sample]()
        for turn in range(len(TRAJECTORY_FRAMES)):
            frame = TRAJECTORY_FRAMES[(first + turn * STRIDE) % len(TRAJECTORY_FRAMES)]
            photo, mask = (
                f"{self.root}/{trajectory}/{kind}" for kind in (f"photo/{frame}.jpg", f"instance/{frame}.png")
            )
            if os.path.exists(photo):
                found.append(Sample(f"{trajectory}/{frame}", photo, mask if os.path.exists(mask) else None))
            if len(found) == count:
                break
        return found

    @cached_property
    def class_file(self) -> Path:
        return self.require(CLASS_FILE, f"semantic_classes/{CLASS_FILE}")

    @cached_property
    def numbers(self) -> dict[str, int]:
        rows = [line.split() for line in self.class_file.read_text("utf-8-sig").splitlines()[1:]]
        return {row[0].lstrip("0"): NUMBERS.get(row[-1].lower(), 0) for row in rows if row}

    def index_file(self, split: str, shard: str) -> Path:
        train = f"train_protobufs/scenenet_rgbd_train_{shard}.pb"
        return self.require(train if split == "train" else "scenenet_rgbd_val.pb")

    def digests(self, places: Iterable[str], hashes: Hashes) -> dict[str, str]:
        found = hashes.of(places)
        shards = {place: tuple(place.split("/")[-5:-3]) for place in found if "/instance/" in place}
        tables = {
            shard: sorted(hashes.of(map(str, (self.index_file(*shard), self.class_file))).values())
            for shard in set(shards.values())
        }
        return found | {place: digest([found[place], tables[shard]]) for place, shard in shards.items()}

    def read_mask(self, sample: Sample) -> Labels:
        split, shard, trajectory, _ = sample.name.split("/")
        index_file = self.index_file(split, shard)
        instances = cached_index(index_file).get(f"{shard}/{trajectory}")
        if instances is None:
            raise UserError(f"{index_file} does not list {shard}/{trajectory}. Download it again.")
        table = np.zeros(2**16, np.uint8)
        table[list(instances)] = [self.numbers.get(wordnet_id, 0) for wordnet_id in instances.values()]
        with opened(str(sample.mask)) as mask:
            return self.legend.translate(table[np.asarray(mask)])
