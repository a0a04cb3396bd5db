"""Folders of images and masks, paired by relative path without extension."""

import os
from collections.abc import Sequence
from pathlib import Path

from c2a.config.datasets import Dataset
from c2a.data.files import matching_folders, named_files, without_predictions
from c2a.data.formats import class_folders
from c2a.data.formats.base import Format, Proposal, Scan
from c2a.data.layout import find_layout
from c2a.data.mask_values import propose_classes
from c2a.data.pairing import USUAL_SUFFIXES, ImageNames, has_mask_word
from c2a.data.samples import Sample
from c2a.errors import UserError


class Reader(Format):
    @classmethod
    def propose(cls, root: Path, labels: str | None) -> Proposal:
        layout = find_layout(root, labels)
        if layout.has_class_folders:
            return class_folders.Reader.propose(root, labels)
        reader = cls(
            "mine", Dataset.model_validate({"root": str(root), "classes": {"any": 0}, **layout.keys})
        )
        keys, notes = propose_classes(reader)
        return Proposal(layout.keys | keys, layout.notes + notes)

    def find(self, split: str) -> Scan:
        declared, key = self.declared.splits[split], f"datasets.{self.name}.{split}"
        images = self.folders(declared.image_folders, f"{key}.images")
        masks = self.folders(declared.mask_folders, f"{key}.masks")
        if len(images) == len(masks) == 1:
            images, masks = {"": images.popitem()[1]}, {"": masks.popitem()[1]}
        elif declared.image_folders[1:] and len(images) == len(masks) == len(declared.mask_folders):
            masks = dict(zip(images, masks.values(), strict=True))  # two lists pair by position
        # One split's folder may lie inside the other's.
        others = [
            str(self.root / folder)
            for name, each in self.declared.splits.items()
            if name != split
            for folder in (*each.image_folders, *each.mask_folders)
        ]
        mask_files = named_files(masks, [*images.values(), *others])
        image_files = named_files(images, [*masks.values(), *others], without_predictions)
        if set(images.values()) & set(masks.values()):
            mask_files = self.masks_among(mask_files)
            taken = set(mask_files.values())
            image_files = {name: path for name, path in image_files.items() if path not in taken}
        if not image_files:
            raise UserError(
                f"{key}.images: {self.root / declared.image_folders[0]} holds no images. Add some."
            )
        return self.pair(
            image_files, {name: path for name, path in mask_files.items() if not self.is_draft(path)}, key
        )

    def folders(self, patterns: Sequence[str], key: str) -> dict[str, str]:
        """The folders that paths or globs name, by the start that they give their files' names."""
        found = {}
        for pattern in patterns:
            if not (matches := matching_folders(self.root, pattern)):
                raise UserError(
                    f"{key}: {self.root / pattern} is not a folder. Correct the path or create it."
                )
            for match in matches:
                fixed = [] if patterns[1:] else os.path.normpath(pattern).split("/")
                start = "".join(f"{part}/" for part in match.split("/") if part not in fixed)
                found[start] = str(self.root / match)
        return found

    def masks_among(self, files: dict[str, str]) -> dict[str, str]:
        """Where images and masks lie in one folder, their names tell them apart."""
        suffix = self.declared.mask_suffix
        others = ImageNames((name for name in files if not has_mask_word(name)), None)

        def is_mask(name: str) -> bool:
            ends = USUAL_SUFFIXES if suffix is None else (suffix,)
            if name.endswith(ends) or os.path.splitext(name)[0].endswith(ends):
                return True
            return suffix is None and has_mask_word(name) and bool(others.owners(name))

        return {name: path for name, path in files.items() if is_mask(name)}

    def pair(self, images: dict[str, str], masks: dict[str, str], key: str) -> Scan:
        names, paired = ImageNames(images, self.declared.mask_suffix), dict[str, str]()
        faults, orphans, suffix_key = [], [], f"datasets.{self.name}.mask_suffix"
        for name, path in masks.items():
            if not (owners := names.owners(name)):
                orphans.append(name)
            elif len(owners) > 1:
                faults.append(f"{path} fits {images[owners[0]]} and {images[owners[1]]}. Rename one image.")
            elif paired.setdefault(owners[0], path) != path:
                faults.append(
                    f"{images[owners[0]]} has two masks, {paired[owners[0]]} and {path}. Merge them, or"
                    f" choose by the end of their names with {suffix_key}."
                )
        loosely = ImageNames(paired if self.declared.mask_suffix is not None else [], None, any_suffix=True)
        faults += [
            f"{masks[name]} has no image of the same name in {key}.images. Add the image, rename the mask,"
            f" or set {suffix_key}."
            for name in orphans
            if not loosely.owners(name)  # the suffix has chosen another mask of its image
        ]

        def is_other_mask(name: str) -> bool:
            owner, kind = next(iter(loosely.owners(name)), name), Path(name).suffix
            return owner != name and Path(owner).suffix != kind == Path(paired[owner]).suffix

        names_kept = sorted(name for name in images if name in paired or not is_other_mask(name))
        return [Sample(name, images[name], paired.get(name)) for name in names_kept], faults
