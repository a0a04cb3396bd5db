"""Folders of images and masks, paired by relative path without extension."""

import glob
import os
import unicodedata

from c2a.data.formats.base import Format, Sample, Scan
from c2a.data.images import find_images
from c2a.errors import UserError

USUAL_SUFFIXES = ("", "_mask", "-mask", "_label", "_labels", "_seg", "_gt")


class Reader(Format):
    def find(self, split: str) -> Scan:
        declared = self.declared.splits[split]
        assert declared.images
        key = f"datasets.{self.name}.{split}"
        images = self.folders(declared.images, f"{key}.images")
        masks = self.folders(declared.masks, f"{key}.masks") if declared.masks else {}
        if masks and len(images) == len(masks) == 1:
            images, masks = {"": images.popitem()[1]}, {"": masks.popitem()[1]}
        image_files, mask_files = named_files(images, skip=masks), named_files(masks, skip=images)
        if masks and images == masks:
            image_files, mask_files = self.part_by_suffix(image_files)
        if not image_files:
            raise UserError(f"{key}.images: {self.root / declared.images} holds no images. Add some.")
        return self.pair(image_files, mask_files, key)

    def folders(self, pattern: str, key: str) -> dict[str, str]:
        """The folders that a path or glob names, by the parts that its wildcards match."""
        pattern = os.path.normpath(os.path.expanduser(pattern).replace("\\", "/"))
        if (self.root / pattern).is_dir():
            return {"": str(self.root / pattern)}
        found = {}
        for match in sorted(glob.glob(pattern, root_dir=self.root, recursive=True)):
            if (self.root / match).is_dir():
                parts = [part for part in match.split("/") if part not in pattern.split("/")]
                found["/".join(parts) + "/"] = str(self.root / match)
        if not found:
            raise UserError(f"{key}: {self.root / pattern} is not a folder. Correct the path or create it.")
        return found

    def stems(self, mask_name: str) -> list[str]:
        """The names that a mask's image may have."""
        suffixes = USUAL_SUFFIXES if self.declared.mask_suffix is None else [self.declared.mask_suffix]
        stem = os.path.splitext(mask_name)[0]
        return [stem.removesuffix(suffix) for suffix in suffixes if stem.endswith(suffix)]

    def part_by_suffix(self, files: dict[str, str]) -> tuple[dict[str, str], dict[str, str]]:
        masks = {
            name: path for name, path in files.items() if set(self.stems(name)) - {os.path.splitext(name)[0]}
        }
        return {name: path for name, path in files.items() if name not in masks}, masks

    def pair(self, images: dict[str, str], masks: dict[str, str], key: str) -> Scan:
        by_stem: dict[str, list[str]] = {name: [name] for name in images}  # a.jpg.png is a mask of a.jpg
        for name in images:
            by_stem.setdefault(os.path.splitext(name)[0], []).append(name)
        paired: dict[str, str] = {}
        faults = []
        for name, path in masks.items():
            owners = next((by_stem[stem] for stem in self.stems(name) if stem in by_stem), [])
            if not owners:
                faults.append(
                    f"{path} has no image of the same name in {key}.images. Rename or remove it,"
                    f" or set datasets.{self.name}.mask_suffix."
                )
            elif len(owners) > 1:
                faults.append(f"{path} fits {images[owners[0]]} and {images[owners[1]]}. Rename one image.")
            elif paired.setdefault(owners[0], path) != path:
                faults.append(f"{images[owners[0]]} has two masks, {paired[owners[0]]} and {path}. Keep one.")
        return [Sample(name, path, paired.get(name)) for name, path in sorted(images.items())], faults


def named_files(folders: dict[str, str], skip: dict[str, str]) -> dict[str, str]:
    """Files by relative name. Names are composed, as macOS stores accents apart from their letters."""
    skipped = frozenset(map(os.path.realpath, skip.values()))
    return {
        unicodedata.normalize("NFC", prefix + path[len(folder) + 1 :]): path
        for prefix, folder in folders.items()
        for path in find_images(folder, skipped)
    }
