"""A folder of black-and-white masks for each class: masks/CLASS/NAME.png."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from c2a.data.files import is_litter, named_files, without_predictions
from c2a.data.formats.base import Proposal
from c2a.data.formats.drawn import Drawing, Drawn, Shape, label_of
from c2a.data.layout import find_layout
from c2a.data.mask_files import read_mask_file
from c2a.data.masks import refuse_lossy, sharpened
from c2a.data.pairing import ImageNames
from c2a.data.shapes import Region, Size, painted
from c2a.errors import UserError


class Reader(Drawn):
    @classmethod
    def propose(cls, root: Path, labels: str | None, **keys: Any) -> Proposal:
        layout = find_layout(root, labels, by_class=True)
        keys, notes = super().propose(root, None, **layout.keys)
        return Proposal({"format": "class_folders", **keys}, layout.notes + notes)

    def read_drawings(self) -> Iterator[Drawing]:
        for split, declared in self.declared.splits.items():
            for images, masks in zip(declared.image_folders, declared.mask_folders, strict=True):
                yield from self.read_folders(str(self.root / images), str(self.root / masks), split)

    def read_folders(self, images: str, masks: str, split: str) -> Iterator[Drawing]:
        if not os.path.isdir(images):
            return
        if not os.path.isdir(masks):
            raise UserError(f"datasets.{self.name}.{split}.masks: {masks} is not a folder. Correct the path.")
        classes = {
            entry.name: entry.path
            for entry in sorted(os.scandir(masks), key=lambda entry: entry.name)
            if entry.is_dir() and not is_litter(entry.name) and not os.path.samefile(entry, images)
        }
        paths = named_files({"": images}, classes.values(), without_predictions)
        names, shapes = (
            ImageNames(paths, self.declared.mask_suffix, any_suffix=True),
            dict[str, list[Shape]](),
        )
        for label, folder in classes.items():
            for name, path in named_files({"": folder}).items():
                shape, owners = Shape(label_of(label), "file", None, path), names.owners(name)
                if len(owners) == 1:
                    shapes.setdefault(owners[0], []).append(shape)
                else:
                    yield Drawing(path, f"one image named like {name}", None, split, [shape])
        for name, path in paths.items():
            yield Drawing(f"{masks}/*/{name}", path, path, split, shapes.get(name))

    def render(self, shape: Shape, size: Size) -> Region:
        mask = read_mask_file(str(shape.file), by_colour=True)
        if (sharp := sharpened(mask)) is not None:
            return painted(sharp, size)
        refuse_lossy(mask, str(shape.file))
        return painted(mask.brightness() > 0, size)  # objects may be numbered 1, 2, 3
