"""What the formats of named shapes have in common: labels, splits, and pixels that no shape covers."""

import json
import os
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from c2a.config.datasets import MAX_CLASSES, Dataset
from c2a.data.files import composed
from c2a.data.formats.base import Format, Labels, Proposal, Scan
from c2a.data.masks import VOID, Values
from c2a.data.samples import Sample
from c2a.data.shapes import Region, Size
from c2a.errors import UserError, likely_fix
from c2a.hashing import Hashes, digest
from c2a.progress import log

NEARLY_COVERED = 0.8
LOOKED_AT = 20
STROKES = ("line", "points")


class Shape(NamedTuple):
    """`data` is as the tool wrote it, and only the format's `render` knows its meaning."""

    label: str
    kind: str
    data: Any = None
    file: str | None = None  # where its pixels are, if not in `data`


class Drawing(NamedTuple):
    """The shapes on one image."""

    place: str
    named: str  # the image, as the export names it
    image: str | None  # where it was found
    split: str | None
    shapes: Sequence[Shape] | None = None  # None if nobody has opened the image
    size: Size | None = None  # as the export states it


class OnlyBoxes(UserError):
    """An export for detection."""


def read_json(path: str | Path) -> Any:
    try:
        return json.loads(Path(path).read_bytes())
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON ({error}). Export it again.") from None


def label_of(value: object) -> str:
    if value is None or not str(value).strip():
        raise ValueError("a label is empty")
    return composed(str(value).strip().encode(errors="replace").decode())


def mentions(path: str, *words: str) -> bool:
    """A quick look at a file that may be any program's. Without its zero bytes, UTF-16 reads as ASCII."""
    content = Path(path).read_bytes().replace(b"\0", b"")
    return all(word.encode() in content for word in words)


@contextmanager
def naming_damage(place: str | Path, what: str = "shape") -> Iterator[None]:
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError, OSError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UserError(f"{place} has a broken {what} ({cause}). Correct it, or export again.") from None


class Drawn(Format):
    smaller_on_top: ClassVar[bool] = True  # where the files give shapes no order
    aliases: ClassVar[dict[str, str]] = {}  # the tool's own labels for a class

    @abstractmethod
    def read_drawings(self) -> Iterable[Drawing]: ...

    @abstractmethod
    def render(self, shape: Shape, size: Size) -> Region: ...

    @classmethod
    def propose(cls, root: Path, labels: str | None, **keys: Any) -> Proposal:
        kind = cls.__module__.rpartition(".")[2]
        reader = cls(
            "mine", Dataset.model_validate({"format": kind, "root": str(root), "uncovered": "void", **keys})
        )
        labelled = [sample for sample in reader.samples(reader.splits[0]) if sample.mask][:LOOKED_AT]
        if not labelled:
            raise UserError(f"the {kind} files in {root} hold no shapes. Export them again once they do.")
        covered = sum((reader.paint(sample, lambda _: None) != VOID).mean() for sample in labelled) / len(
            labelled
        )
        names = list(reader.classes)
        is_void = covered > NEARLY_COVERED and len(names) > 1 and "background" not in names
        choice, other = ("void", "background") if is_void else ("background", "void")
        meaning = "unlabelled" if is_void else "the class background"
        notes = [
            f"Shapes cover {covered:.0%} of the pixels, so the rest count as {meaning}."
            f" If that is wrong, set `uncovered: {other}`."
        ]
        drawings = reader.drawings.values()
        if any(shape.kind in STROKES for each in drawings for shape in each.shapes or []):
            notes.append(
                f"Lines and points are {reader.declared.line_width} pixels wide."
                " Set `line_width` to change that."
            )
        if count := sum(each.shapes == [] and each.split != "test" for each in drawings):
            notes.append(
                f"{count} images have no shapes, and count as unlabelled. If they show only background,"
                " set `empty: background`."
            )
        if count := sum(each.split == "test" for each in drawings):
            notes.append(f"The {count} images of `test` are not used.")
        return Proposal(keys | {"classes": names, "uncovered": choice}, notes)

    @cached_property
    def drawings(self) -> dict[str, Drawing]:
        """By place, each with its split."""
        found = list(self.read_drawings())
        # A file of all the images often lies beside those of the splits.
        named = {each.image for each in found if each.split in ("val", "test")} - {None}
        found = [each for each in found if each.split or each.image not in named]
        labelled = {each.split or "train" for each in found if each.shapes}
        first = next((split for split in ("train", "val", "test") if split in labelled), None)
        training = (None,) if self.declared.splits else (None, first)
        kinds = {shape.kind for each in found for shape in each.shapes or []}
        if kinds == {"box"} and self.declared.format in ("coco", "yolo"):
            raise OnlyBoxes(
                f"{found[0].place.partition('::')[0]} holds only boxes, as for detection."
                " Export polygons or masks."
            )
        return {
            each.place: each._replace(split="train") if each.split in training else each for each in found
        }

    def found_splits(self) -> list[str]:
        has_val = any(each.split == "val" and each.shapes for each in self.drawings.values())
        return list(self.declared.splits) or ["train", "val"][: 1 + has_val]

    def find(self, split: str) -> Scan:
        masks: dict[str, str | None] = {}
        faults = []
        for place, drawing in self.drawings.items():
            is_labelled = drawing.shapes or (
                drawing.shapes is not None and self.declared.empty == "background"
            )
            if drawing.split != split:
                continue
            if not drawing.image:
                missing = (
                    f"{place} labels {drawing.named}, which is not under {self.root}. Copy the image there."
                )
                faults += [missing] if is_labelled else []
            elif not (earlier := masks.get(drawing.image)):
                masks[drawing.image] = place if is_labelled else None
            elif is_labelled and self.drawings[earlier].shapes != drawing.shapes:
                faults.append(
                    f"{drawing.image} has different labels in {earlier} and {place}. {self.two_sets_remedy()}"
                )
        if not masks and not faults:
            raise UserError(
                f"datasets.{self.name}: `{split}` has no images under {self.root}. Correct the path."
            )
        return [
            Sample(os.path.relpath(image, self.root), image, mask) for image, mask in sorted(masks.items())
        ], faults

    def two_sets_remedy(self) -> str:
        return "Merge them into one file."

    def found_labels(self) -> list[str]:
        shapes = (shape for each in self.drawings.values() for shape in each.shapes or [])
        return sorted(
            {self.aliases.get(shape.label, shape.label) for shape in shapes},
            key=lambda name: (name != "background", name),
        )

    @cached_property
    def classes(self) -> Mapping[str, Values]:
        classes: Mapping[str, Values] = self.declared.classes or {
            label: [label] for label in self.found_labels() if label not in self.ignore
        }
        if self.declared.uncovered not in (*classes, "void"):
            if self.declared.uncovered != "background":
                fix = likely_fix(self.declared.uncovered, [*classes, "void", "background"])
                raise UserError(f"params.yaml: datasets.{self.name}.uncovered: no such class. {fix}")
            classes = {"background": [], **classes}
        if len(classes) > MAX_CLASSES:
            raise UserError(
                f"{self.root} has {len(classes)} classes. Merge them into {MAX_CLASSES} or fewer."
            )
        return classes

    @cached_property
    def indices(self) -> dict[str, int]:
        named = {name: index for index, name in enumerate(self.classes)}
        named |= {str(label): named[name] for name, labels in self.classes.items() for label in labels}
        named |= {str(label): VOID for label in self.ignore}
        named = {composed(label): index for label, index in named.items()}
        return {own: named.get(name, self.uncovered) for own, name in self.aliases.items()} | named

    @property
    def uncovered(self) -> int:
        names, name = list(self.classes), self.declared.uncovered
        return names.index(name) if name in names else VOID

    def mask_settings(self) -> object:
        return [self.indices, self.uncovered, self.declared.line_width]

    def mask_slices(self, mask: str) -> list[str | None]:
        return [mask]

    def digests(self, places: Iterable[str], hashes: Hashes) -> dict[str, str]:
        """Of each image's own shapes, so that labelling one image changes no other."""
        wanted = set(places)
        drawn = {place: self.drawings[place] for place in wanted & self.drawings.keys()}
        files = hashes.of(
            {shape.file for each in drawn.values() for shape in each.shapes or [] if shape.file}
        )
        return super().digests(wanted - drawn.keys(), hashes) | {
            place: digest(
                [each.size, [(*shape[:3], shape.file and files[shape.file]) for shape in each.shapes or []]]
            )
            for place, each in drawn.items()
        }

    def read_mask(self, sample: Sample) -> Labels:
        return self.paint(sample, log.warning), Counter()

    def canvas(self, sample: Sample) -> Size:
        """The size at which the shapes are drawn."""
        stated, size = self.drawings[str(sample.mask)].size, self.shape(sample)
        if stated and stated != size:
            raise UserError(
                f"{sample.mask} was drawn at {stated[1]}x{stated[0]}, but {sample.image} is"
                f" {size[1]}x{size[0]}. Use the image that was labelled."
            )
        return size

    def paint(self, sample: Sample, warn: Callable[[str], None]) -> np.ndarray:
        shapes, size = self.drawings[str(sample.mask)].shapes or [], self.canvas(sample)
        regions = []
        for shape in shapes:
            if shape.label not in self.indices:
                key = f"datasets.{self.name}"
                fault = (
                    f"{sample.mask} has the label '{shape.label}'. Add it to {key}.classes or {key}.ignore."
                )
                if shape.kind not in (*STROKES, "box"):
                    raise UserError(fault)
                warn(f"{fault} Until then its shape is not drawn.")  # people also leave notes with these
                continue
            with naming_damage(shape.file or str(sample.mask)):
                regions.append((shape, self.render(shape, size)))
        if self.smaller_on_top:
            regions.sort(key=lambda each: -np.count_nonzero(each[1].inside))
        labels = np.full(size, self.uncovered, np.uint8)
        for shape, region in regions:
            labels[region.window][region.inside] = self.indices[shape.label]
        for shape, region in regions:
            is_blank_file = shape.file and not region.inside.size
            if not is_blank_file and self.indices[shape.label] not in labels[region.window][region.inside]:
                warn(f"{sample.mask}: a shape '{shape.label}' lies outside the image or under other shapes.")
        return labels
