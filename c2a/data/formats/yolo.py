"""YOLO: for each image a text file of polygons, in shares of the image's sides."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from c2a.config.base import as_list
from c2a.config.yaml_file import read_yaml
from c2a.data.files import composed, find_files, find_images, lines_of, split_of, without_predictions
from c2a.data.formats.drawn import Drawing, Drawn, Shape, label_of, mentions
from c2a.data.pairing import plain_name, role_of
from c2a.data.shapes import Region, Size, box_corners, polygons, read_points
from c2a.errors import UserError

NAME_FILES = ("classes.txt", "obj.names", "classes.names", "labels.txt")
SHAPE_LINE = re.compile(rb"\W{0,4}\d+(\.0*)?([ \t]+-?[\d.][-+\d.e]*){4}")
OVERSHOOT = 1.5  # a larger coordinate is in pixels


def is_label_file(path: str) -> bool:
    with open(path, "rb") as file:
        return bool(SHAPE_LINE.match(file.read(400).replace(b"\0", b"").strip()))


def pairing_key(path: str) -> str:
    """Alike for images/train/a.jpg, labels/train/a.txt and train/a.txt."""
    parts = composed(os.path.splitext(path)[0]).split("/")
    return "/".join([*(part for part in parts[:-1] if plain_name(f"{part}.")), parts[-1]])


class Reader(Drawn):
    @classmethod
    def recognise(cls, folder: Path, files: list[str]) -> Path | None:
        images = {Path(path).stem for path in files if not path.lower().endswith(".txt")}
        texts = (path for path in files if path.lower().endswith(".txt"))
        fitting = (path for path in texts if Path(path).stem in images or "/labels/" in path)
        return folder if any(map(is_label_file, fitting)) else None

    @cached_property
    def description(self) -> tuple[Path, dict]:
        """Ultralytics' data.yaml, under any name."""
        paths = find_files(self.root, frozenset({".yaml", ".yml"}))
        found = [Path(path) for path in paths if mentions(path, "names") and Path(path).name != "params.yaml"]
        found.sort(key=lambda path: (len(path.parts), not path.stem.startswith("data")))
        return (found[0], read_yaml(found[0])) if found else (self.root / "data.yaml", {})

    @cached_property
    def names(self) -> dict[str, str]:
        """By class number. Without a file of names, the numbers are the names."""
        names = self.description[1].get("names")
        for path in [] if names else find_files(self.root, frozenset({".txt", ".names"})):
            names = names or (lines_of(path) if os.path.basename(path) in NAME_FILES else None)
        pairs = names.items() if isinstance(names, dict) else enumerate(as_list(names or []))
        return {str(number): label_of(name) for number, name in pairs if name}

    def found_labels(self) -> list[str]:
        used = super().found_labels()
        return [name for name in dict.fromkeys(self.names.values()) if name in used] or used

    @cached_property
    def homes(self) -> dict[str, str]:
        """The split of each folder or image that params.yaml or data.yaml names."""
        if declared := self.declared.splits:
            return {
                os.path.normpath(folder): split
                for split, each in declared.items()
                for folder in each.image_folders
            }
        (file, description), homes = self.description, dict[str, str]()
        for split in ("test", "val", "train"):  # a `val` that is `train` again is none
            for entry in filter(None, as_list(description.get(split))):
                if (path := self.resolve(str(entry), file.parent)) and path.suffix == ".txt":
                    listed = (self.resolve(line, path.parent) for line in lines_of(path))
                    homes |= {os.path.relpath(each, self.root): split for each in listed if each}
                elif path:
                    homes[os.path.relpath(path, self.root)] = split
        return homes

    def resolve(self, named: str, home: Path) -> Path | None:
        """Exports hold paths of other machines, so leading folders are dropped until the rest is found."""
        parts = [part for part in named.replace("\\", "/").split("/") if part not in ("", ".", "..")]
        options = (base.joinpath(*parts[at:]) for at in range(len(parts)) for base in (home, self.root))
        return next((path for path in options if path.exists()), None)

    def read_drawings(self) -> Iterator[Drawing]:
        texts = {
            pairing_key(os.path.relpath(path, self.root)): path
            for path in find_files(self.root, frozenset({".txt"}))
        }
        images = {
            path: Path(os.path.relpath(path, self.root))
            for path in without_predictions(find_images(self.root))
        }
        # Masks may lie beside the export, under the images' names.
        images = {
            path: name for path, name in images.items() if role_of(str(name.parent)) != "mask"
        } or images
        keys = {path: pairing_key(str(name)) for path, name in images.items()}
        folders = {os.path.dirname(key) for key in keys.values() if key in texts}
        for image, name in images.items():
            split = next(
                (self.homes[str(each)] for each in (name, *name.parents) if str(each) in self.homes), None
            )
            if split or (os.path.dirname(keys[image]) in folders and not self.declared.splits):
                path = texts.get(keys[image])
                shapes = [self.read_line(line, path) for line in lines_of(path)] if path else []
                yield Drawing(
                    f"{path or image}::{name.name}", image, image, split or split_of(str(name.parent)), shapes
                )
        for key in sorted(texts.keys() - keys.values()):
            if is_label_file(path := texts[key]) and not self.declared.splits:
                shapes = [self.read_line(line, path) for line in lines_of(path)]
                yield Drawing(
                    path, f"an image named {Path(path).stem}", None, split_of(os.path.dirname(key)), shapes
                )

    def read_line(self, line: str, path: str) -> Shape:
        try:
            number, *shares = map(float, line.split())
        except ValueError:
            shares = []
        if (
            len(shares) < 4
            or len(shares) % 2
            or not number.is_integer()
            or not np.abs(shares).max() < OVERSHOOT
        ):
            raise UserError(
                f"{path} has the line '{line[:60]}'. Write a class's number and then x y of each corner,"
                " from 0 to 1, with decimal points and no confidence."
            )
        if self.names and str(int(number)) not in self.names:
            raise UserError(
                f"{path} has the class {int(number)}, which has no name."
                f" Add it to {self.description[0]} or classes.txt."
            )
        return Shape(
            self.names.get(str(int(number)), str(int(number))),
            "box" if len(shares) == 4 else "polygon",
            shares,
        )

    def render(self, shape: Shape, size: Size) -> Region:
        points = read_points(shape.data) * size[::-1]
        if shape.kind == "box":  # its centre, and its width and height
            points = box_corners(*(points[0] - points[1] / 2), *points[1])
        return polygons([points], size)
