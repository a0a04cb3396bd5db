"""Pascal VOC, CVAT's "Segmentation mask" export, and labelme's conversion to that layout."""

import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

import numpy as np

from c2a.config.datasets import Dataset
from c2a.data.class_names import Names, read_label_map, read_name_list
from c2a.data.files import find_images, lines_of, named_files, split_of, without_predictions
from c2a.data.formats.base import Format, Labels, Proposal, Scan
from c2a.data.images import opened
from c2a.data.mask_values import propose_classes
from c2a.data.masks import VOID, Legend, Values
from c2a.data.parallel import parallel_map
from c2a.data.samples import Sample
from c2a.errors import UserError

IMAGES, MASKS, LISTS = "JPEGImages", "SegmentationClass", "ImageSets/Segmentation"
LABEL_MAP, NAME_LIST = "labelmap.txt", "class_names.txt"
PASCAL = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike"
    " person pottedplant sheep sofa train tvmonitor"
)
BLANK_BYTES = 100_000  # a larger PNG holds more than one colour


def by_stem(files: dict[str, str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for name, path in files.items():
        found.setdefault(os.path.splitext(name)[0], []).append(path)
    return found


class Reader(Format):
    @classmethod
    def recognise(cls, folder: Path, files: list[str]) -> Path | None:
        homes = {Path(match[1]) for path in files if (match := re.match(f"(.*)/{MASKS}(PNG)?/", path))}
        if len(homes) != 1:  # several, as one for each split, are read as plain folders
            return None
        home = homes.pop()
        return home if (home / IMAGES).is_dir() or (home / LABEL_MAP).exists() else None

    @classmethod
    def propose(cls, root: Path, labels: str | None) -> Proposal:
        reader = cls("mine", Dataset.model_validate({"format": "voc", "root": str(root)}))
        if reader.names or re.fullmatch(r"20\d\d_\d{6}|00\d{4}", reader.samples("train")[0].name):
            return Proposal({}, [])
        keys, notes = propose_classes(reader)
        values = set(keys["classes"].values())
        # People number their own classes without gaps, and a few of Pascal's have them.
        if values <= set(range(21)) and values != set(range(len(values))):
            return Proposal(
                {}, [f"No file names the classes, so they are taken to be Pascal's. If not, add {NAME_LIST}."]
            )
        return Proposal(keys, notes)

    @cached_property
    def label_map(self) -> Names:
        return read_label_map(self.root / LABEL_MAP) if (self.root / LABEL_MAP).exists() else {}

    @cached_property
    def names(self) -> Names:
        has_list = not self.label_map and (self.root / NAME_LIST).exists()
        return read_name_list(self.root / NAME_LIST) if has_list else self.label_map

    @cached_property
    def classes(self) -> Mapping[str, Values]:
        pascal = {name: [index] for index, name in enumerate(PASCAL.split())}
        named = {name: values for name, values in self.names.items() if values[0] not in self.declared.ignore}
        return self.declared.classes or named or pascal

    @cached_property
    def ignore(self) -> Values:
        used = {value for values in self.classes.values() for value in values}
        return [*self.declared.ignore, *(void for void in (VOID, "#E0E0C0") if void not in used)]

    @cached_property
    def lists(self) -> dict[str, list[Path]]:
        if declared := self.declared.splits:
            return {split: [self.root / LISTS / f"{each.list}.txt"] for split, each in declared.items()}
        found: dict[str, list[Path]] = {}
        for path in sorted((self.root / LISTS).glob("[!.]*.txt")):
            found.setdefault(split_of(path.stem) or "train", []).append(path)
        return found

    def found_splits(self) -> list[str]:
        has_val = "val" in self.lists and (self.declared.val or self.training_names - self.listed("val"))
        return ["train", "val"] if has_val else ["train"]

    def listed(self, split: str) -> set[str]:
        return {name.replace("\\", "/") for path in self.lists.get(split, []) for name in lines_of(path)}

    @cached_property
    def images(self) -> dict[str, list[str]]:
        return by_stem(named_files({"": str(self.root / IMAGES)}, keep=without_predictions))

    @cached_property
    def training_names(self) -> set[str]:
        """Where every image is in `val` or every image in `test`, they are trained on."""
        names = self.listed("train") or set(self.images)
        if not self.listed("train"):
            names = names - self.listed("test") or names
        return names - self.listed("val") or names

    def find(self, split: str) -> Scan:
        # Older labelme keeps NumPy files in SegmentationClass.
        folder = f"{MASKS}PNG" if find_images(self.root / f"{MASKS}PNG") else MASKS
        images, masks = self.images, by_stem(named_files({"": str(self.root / folder)}))
        if not images:
            raise UserError(
                f"datasets.{self.name}.root: {self.root / IMAGES} holds no images. Export with the images,"
                f" or copy them there. The root holds {IMAGES}/, {MASKS}/ and {LISTS}/."
            )
        names = self.training_names if split == "train" else self.listed("val")
        faults = [
            f"{self.root / LISTS} lists {name}, which is not in {IMAGES}. Add it."
            for name in names - set(images)
        ]
        found = sorted(names.intersection(images))
        for name in found:
            if masks.get(name, [])[1:]:
                faults.append(
                    f"{images[name][0]} has two masks, {masks[name][0]} and {masks[name][1]}. Merge them."
                )
            if name in masks and images[name][1:]:
                faults.append(
                    f"{masks[name][0]} fits {images[name][0]} and {images[name][1]}. Rename one image."
                )
        kept = parallel_map(self.if_labelled, [masks[name][0] if name in masks else None for name in found])
        return [Sample(name, images[name][0], mask) for name, mask in zip(found, kept, strict=True)], sorted(
            faults
        )

    def if_labelled(self, mask: str | None) -> str | None:
        """CVAT writes a black mask for each image that nobody has labelled yet."""
        if not mask or self.is_draft(mask):
            return None
        if self.label_map and self.declared.empty == "unlabelled" and os.path.getsize(mask) < BLANK_BYTES:
            with opened(mask) as picture:
                return mask if picture.convert("RGB").getbbox() else None
        return mask

    def mask_settings(self) -> object:
        return [super().mask_settings(), list(self.label_map.values())]

    @cached_property
    def by_position(self) -> Legend:
        positions = {values[0]: index for index, values in enumerate(self.label_map.values())}

        def numbered(values: Values) -> list[int | str]:
            return [positions.get(value, value) for value in values]

        return Legend(
            {name: numbered(values) for name, values in self.classes.items()}, numbered(self.ignore)
        )

    def read_mask(self, sample: Sample) -> Labels:
        """With a label map, a grey mask holds positions in it."""
        if self.label_map:
            with opened(str(sample.mask)) as mask:
                if mask.mode == "L" and mask.format == "PNG":
                    return self.by_position.translate(np.asarray(mask))
        return super().read_mask(sample)
