"""Formats in which one file lists the shapes of many images."""

import os
from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from c2a.data.files import find_files, split_of
from c2a.data.formats.base import Proposal, Scan
from c2a.data.formats.drawn import Drawing, Drawn, naming_damage
from c2a.data.formats.locate import ImageIndex
from c2a.errors import UserError, likely_fix


class Listed(Drawn):
    extension: ClassVar[str] = ".json"

    @staticmethod
    @abstractmethod
    def is_export(path: str) -> bool: ...

    @abstractmethod
    def read_file(self, path: Path, split: str | None) -> Iterable[Drawing]: ...

    @classmethod
    def exports(cls, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if path.lower().endswith(cls.extension) and cls.is_export(path)]

    @classmethod
    def recognise(cls, folder: Path, files: list[str]) -> Path | None:
        if not cls.exports(files):
            return None
        # `--from export/annotations/x.json` has its images one folder up.
        return folder.parent if folder.name == "annotations" and not ImageIndex(folder).paths else folder

    @classmethod
    def propose(cls, root: Path, labels: str | None, **keys: Any) -> Proposal:
        names = [
            os.path.relpath(path, root) for path in cls.exports(find_files(root, frozenset({cls.extension})))
        ]
        if labels:
            if not (chosen := [name for name in names if labels in (name, Path(name).name, Path(name).stem)]):
                raise UserError(f"--labels: {root} has no file {labels}. {likely_fix(labels, names)}")
            keys = {"train": {"annotations": chosen[0]}} if names[1:] else {}
        return super().propose(root, None, **keys)

    def read_drawings(self) -> list[Drawing]:
        files: list[tuple[Path, str | None]] = [
            (self.declared_file(split), split) for split in self.declared.splits
        ]
        for path in [] if files else self.exports(find_files(self.root, frozenset({self.extension}))):
            files.append((Path(path), split_of(os.path.relpath(path, self.root))))
        if not files:
            raise UserError(
                f"datasets.{self.name}.root: {self.root} holds no {self.declared.format} file."
                " Correct the path."
            )
        drawings: list[Drawing] = []
        for file, split in files:
            with naming_damage(file, "entry"):
                drawings += self.read_file(file, split) if file.is_file() else []
        return self.with_unlisted(drawings)

    def find(self, split: str) -> Scan:
        """A missing file is a fault only of its own split, as a model is scored without its training data."""
        if split in self.declared.splits and not (file := self.declared_file(split)).is_file():
            raise UserError(
                f"datasets.{self.name}.{split}.annotations: {file} is not a file. Correct the path."
            )
        return super().find(split)

    def declared_file(self, split: str) -> Path:
        return self.root / str(self.declared.splits[split].annotations).replace("\\", "/")

    @cached_property
    def index(self) -> ImageIndex:
        return ImageIndex(self.root)

    def with_unlisted(self, drawings: list[Drawing]) -> list[Drawing]:
        """Images that lie beside the training images, and that no file lists, are unlabelled."""
        listed = {each.image for each in drawings}
        folders = {
            os.path.dirname(each.image) for each in drawings if each.image and each.split in (None, "train")
        }
        others = [
            path for path in self.index.paths if os.path.dirname(path) in folders and path not in listed
        ]
        return drawings + [
            Drawing(f"{path}::", path, path, None) for path in others if not self.declared.train
        ]

    def two_sets_remedy(self) -> str:
        return "Merge them, or name the right file with `train: {annotations: FILE}` or `c2a init --labels`."
