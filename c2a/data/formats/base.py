"""What the rest of the package asks of a dataset, whatever its format."""

import importlib
import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from fnmatch import fnmatch
from functools import cache, cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from c2a.config.datasets import Dataset
from c2a.data.files import find_images, is_signed, part_digest, printable, split_place, without_predictions
from c2a.data.images import PLAIN, read_values, readable_slices, render, tiff_layout, upright_shape
from c2a.data.intensity import Intensity, declared_over
from c2a.data.masks import Legend, Values
from c2a.data.palette import class_colours
from c2a.data.samples import Sample
from c2a.data.signatures import is_unedited
from c2a.data.tiff import MAX_BANDS_AS_PAGES, may_be_tiff
from c2a.errors import UserError
from c2a.hashing import Hashes, digest

Labels = tuple[np.ndarray, Counter[str]]  # class indices, and how many pixels had each undeclared value
Scan = tuple[list[Sample], list[str]]  # the samples, and what is wrong with their files' names


class Proposal(NamedTuple):
    """What `c2a init --from` writes into params.yaml, and what it says about that."""

    keys: dict[str, Any]
    notes: list[str]


class KnownMisfit(UserError):
    """A faulty pair that the official download is known to hold. It is left out and listed."""


class Format(ABC):
    misfit: ClassVar[type[UserError]] = UserError
    subsets: ClassVar[dict[str, list[str]]] = {}  # further sets of classes over which papers average
    has_official_splits: ClassVar[bool] = False  # so its many images need not be searched for copies

    def __init__(self, name: str, declared: Dataset) -> None:
        self.name = name
        self.declared = declared
        self.root = Path(declared.root).expanduser()
        self.drafts: set[str] = set()  # the unedited predictions that were passed over so far
        self.files_of, self.scan = cache(self.find_files), cache(self.find_slices)
        if not self.root.is_dir():
            raise UserError(f"datasets.{name}.root: {self.root} is not a folder. Correct the path.")

    @classmethod
    def recognise(cls, folder: Path, files: list[str]) -> Path | None:
        """The dataset's root, if the files under this folder are in the format's layout."""
        return None

    @classmethod
    def propose(cls, root: Path, labels: str | None) -> Proposal:
        """The keys that the dataset needs. `labels` is the user's choice among several sets of labels."""
        return Proposal({}, [])

    @property
    def splits(self) -> list[str]:
        return self.found_splits() or ["train"]

    def found_splits(self) -> list[str]:
        return list(self.declared.splits)

    @abstractmethod
    def find(self, split: str) -> Scan: ...

    @cached_property
    def classes(self) -> Mapping[str, Values]:
        return self.declared.classes

    @cached_property
    def ignore(self) -> Values:
        return self.declared.ignore

    @property
    def colours(self) -> list[str]:
        return class_colours(self.classes)

    @property
    def group(self) -> str | None:
        return self.declared.group.pattern if self.declared.group else None

    def is_draft(self, path: str) -> bool:
        """An unedited prediction that the user has not accepted as a label."""
        if not path.endswith(".json") and not is_signed(path):
            return False
        name = Path(os.path.relpath(path, self.root))
        names = (str(name), name.name, name.stem)
        is_accepted = any(
            each == pattern or fnmatch(each, pattern) for pattern in self.declared.accept for each in names
        )
        if not is_accepted and is_unedited(Path(path)):
            self.drafts.add(path)
        return path in self.drafts

    def remarks(self) -> list[str]:
        """What was passed over while finding the samples."""
        if not self.drafts:
            return []
        return [
            f"{len(self.drafts)} unedited drafts, such as {min(self.drafts)}, count as unlabelled."
            " Correct them, or list those that are right under `accept`."
        ]

    def find_files(self, split: str) -> Scan:
        """A sample for each image file, with the `unlabelled` folder."""
        samples, faults = self.find(split)
        if split == "train" and self.declared.unlabelled:
            known = {os.path.abspath(sample.image) for sample in samples}
            samples += [each for each in self.unlabelled() if os.path.abspath(each.image) not in known]
        return [
            each if each.name.isascii() else each._replace(name=printable(each.name)) for each in samples
        ], faults

    def unlabelled(self) -> list[Sample]:
        folder = self.root / os.path.expanduser(str(self.declared.unlabelled))
        if not (paths := without_predictions(find_images(folder))):
            raise UserError(f"datasets.{self.name}.unlabelled: {folder} holds no images. Correct the path.")
        return [Sample(f"unlabelled/{os.path.relpath(path, folder)}", path, None) for path in paths]

    def find_slices(self, split: str) -> Scan:
        """A sample for each image, and so for each slice of a stack."""
        files, faults = self.files_of(split)
        if self.has_official_splits:
            return files, faults
        samples, faults, as_bands = [], list(faults), self.pages_are_bands(split)
        for sample in files:
            if not may_be_tiff(sample.image) and not may_be_tiff(sample.mask or ""):
                samples.append(sample)
                continue
            images = readable_slices(sample.image, as_bands)
            masks = self.mask_slices(sample.mask) if sample.mask else [None] * len(images)
            if len(images) != len(masks):
                faults.append(
                    f"{sample.image} has {len(images)} slices, but {sample.mask} has {len(masks)}. Label each"
                    f" slice. If the pages are channels, choose them with datasets.{self.name}.bands."
                )
                continue
            samples += [
                Sample(sample.name + image.removeprefix(sample.image), image, mask)
                for image, mask in zip(images, masks, strict=True)
            ]
        return samples, faults

    def mask_slices(self, mask: str) -> list[str | None]:
        return list(readable_slices(mask))

    def holds_bands(self) -> bool:
        """Whether an image is put together from several pages or files."""
        return self.pages_are_bands(self.splits[0])

    def pages_are_bands(self, split: str) -> bool:
        """Pages that their file does not describe are bands if they share one mask."""
        for sample in (each for each in self.files_of(split)[0] if each.mask and may_be_tiff(each.image)):
            with suppress(UserError):
                layout = tiff_layout(sample.image)
                if layout and len(layout.pages) > 1 and layout.bands == 1:
                    may_be = self.declared.bands or (
                        not layout.is_described and len(layout.pages) <= MAX_BANDS_AS_PAGES
                    )
                    return bool(may_be) and len(self.mask_slices(str(sample.mask))) == 1
        return bool(self.declared.bands)

    def samples(self, split: str) -> list[Sample]:
        samples, faults = self.scan(split)
        if faults:
            more = f" `c2a check` lists {len(faults) - 1} more." if faults[1:] else ""
            raise UserError(faults[0] + more)
        return samples

    def digests(self, places: Iterable[str], hashes: Hashes) -> dict[str, str]:
        """The content hashes of some samples' images or masks."""
        places = list(places)
        parts = {place: split_place(place) for place in places if "::" in place}
        files = hashes.of({path for path, _ in parts.values()})
        whole = hashes.of(place for place in places if place not in parts)
        return whole | {place: part_digest(files[path], part) for place, (path, part) in parts.items()}

    @property
    def mask_key(self) -> str:
        """All that decides the labels, apart from what `digests` covers."""
        return digest([self.declared.format, self.mask_settings()])

    def mask_settings(self) -> object:
        return [list(self.classes.values()), sorted(self.ignore, key=str)]

    def scored_intensity(self, of_model: Intensity) -> Intensity:
        return declared_over(self.declared, of_model)

    @cached_property
    def legend(self) -> Legend:
        return Legend(self.classes, self.ignore)

    def values(self, sample: Sample, rough: bool = False) -> np.ndarray:
        """Height x width x bands, as the file holds them."""
        return read_values(sample.image, rough)

    def image(self, sample: Sample, intensity: Intensity = PLAIN, rough: bool = False) -> np.ndarray:
        return render(self.values(sample, rough), intensity, sample.image)

    def shape(self, sample: Sample) -> tuple[int, int]:
        return upright_shape(sample.image)

    def read_mask(self, sample: Sample) -> Labels:
        return self.legend.read(str(sample.mask), lambda: self.image(sample))

    def labels(self, sample: Sample) -> Labels:
        (labels, strays), (height, width) = self.read_mask(sample), self.shape(sample)
        if labels.shape != (height, width):
            raise self.misfit(
                f"{sample.mask} is {labels.shape[1]}x{labels.shape[0]}, but its image {sample.image} is"
                f" {width}x{height}. Export the labels at the image's size."
            )
        return labels, strays


def format_module(declared: Dataset) -> str:
    return f"c2a.data.formats.{declared.format}"


def reader_of(format_name: str) -> type[Format]:
    return importlib.import_module(f"c2a.data.formats.{format_name}").Reader


def open_dataset(name: str, declared: Dataset) -> Format:
    return reader_of(declared.format)(name, declared)
