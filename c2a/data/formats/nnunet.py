"""nnU-Net's raw datasets: dataset.json, imagesTr/CASE_0000.png and labelsTr/CASE.png."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from c2a.config.datasets import MASK_NUMBERS
from c2a.data.channels import channel_places, read_channels
from c2a.data.class_names import Names, merged
from c2a.data.files import named_files, without_predictions
from c2a.data.formats.base import Format, Scan
from c2a.data.formats.drawn import naming_damage, read_json
from c2a.data.masks import Values
from c2a.data.samples import Sample
from c2a.errors import UserError
from c2a.hashing import Hashes, digest

DESCRIPTION, IMAGES, MASKS = "dataset.json", "imagesTr", "labelsTr"


class Reader(Format):
    @classmethod
    def recognise(cls, folder: Path, files: list[str]) -> Path | None:
        homes = [Path(path).parent for path in files if os.path.basename(path) == DESCRIPTION]
        homes = [home for home in homes if (home / IMAGES).is_dir()]
        if homes[1:]:
            raise UserError(f"{folder} holds several datasets, such as {homes[0]} and {homes[1]}. Give one.")
        return homes[0] if homes else None

    @cached_property
    def names(self) -> Names:
        with naming_damage(self.root / DESCRIPTION, "list of labels"):
            labels = read_json(self.root / DESCRIPTION)["labels"]
            if all(key.isdecimal() and isinstance(name, str) for key, name in labels.items()):  # version 1
                labels = dict(zip(labels.values(), labels, strict=True))
            # Regions overlap, so a value takes the name of the smallest that holds it.
            regions = sorted(labels.items(), key=lambda each: -np.size(each[1]))
            named = {int(value): name for name, values in regions for value in np.ravel(values)}
            if not all(value in MASK_NUMBERS for value in named):
                raise ValueError(f"a value is above {MASK_NUMBERS[-1]}")
        return merged([(name, value) for value, name in sorted(named.items())])

    @cached_property
    def classes(self) -> Mapping[str, Values]:
        ignored = set(self.ignore)
        return self.declared.classes or {
            name: values for name, values in self.names.items() if not ignored >= set(values)
        }

    @cached_property
    def ignore(self) -> Values:
        return [*self.declared.ignore, *self.names.get("ignore", [])]

    def find(self, split: str) -> Scan:
        files = named_files({"": str(self.root / IMAGES)}, keep=without_predictions)
        if not files:
            raise UserError(
                f"{self.root / IMAGES} holds no images that c2a reads."
                " Convert NIfTI or NRRD volumes to TIFF stacks."
            )
        later = {place for path in files.values() for place in channel_places(path)[1:]}
        cases = {
            re.sub("_0000$", "", os.path.splitext(name)[0]): path
            for name, path in files.items()
            if path not in later
        }
        masks, faults = dict[str, str](), []
        for name, path in named_files({"": str(self.root / MASKS)}).items():
            if (case := os.path.splitext(name)[0]) not in cases:
                faults.append(f"{path} has no image {case}_0000 in {IMAGES}. Add it.")
            elif not self.is_draft(path) and masks.setdefault(case, path) != path:
                faults.append(f"{cases[case]} has two masks, {masks[case]} and {path}. Merge them.")
        return [Sample(case, path, masks.get(case)) for case, path in cases.items()], faults

    def holds_bands(self) -> bool:
        return super().holds_bands() or bool(channel_places(self.samples("train")[0].image)[1:])

    def digests(self, places: Iterable[str], hashes: Hashes) -> dict[str, str]:
        parts = {place: channel_places(place) for place in places}
        found = super().digests([each for own in parts.values() for each in own], hashes)
        return {
            place: digest([found[each] for each in own]) if own[1:] else found[place]
            for place, own in parts.items()
        }

    def values(self, sample: Sample, rough: bool = False) -> np.ndarray:
        return read_channels(sample.image)
