"""`c2a init --from`: a dataset's declaration, worked out from its files."""

from pathlib import Path
from typing import Any

from c2a.config.datasets import Dataset
from c2a.data.discover_folders import SPLIT_OF, declare_folder
from c2a.data.formats import coco, voc
from c2a.data.formats.base import Format, open_dataset
from c2a.data.images import find_files
from c2a.data.masks import VOID
from c2a.errors import UserError

NEARLY_COVERED = 0.8
LOOKED_AT = 20


def formats_in(root: Path) -> dict[str, Path]:
    """Each format found, with its root."""
    masks = next((path for depth in range(3) for path in root.glob("*/" * depth + voc.MASKS)), None)
    found = {"voc": masks.parent} if masks else {}
    if any(coco.is_coco(path) for place in coco.PLACES for path in root.glob(place)):
        found["coco"] = root
    if any(b'"shapes"' in Path(path).read_bytes() for path in find_files(root, frozenset({".json"}))):
        found["labelme"] = root
    return found


def declare_drawn(root: Path, kind: str) -> tuple[dict[str, Any], list[str]]:
    declared: dict[str, Any] = {}
    folders = {SPLIT_OF.get(path.name.lower()): path.name for path in root.iterdir() if path.is_dir()}
    if kind == "labelme" and {"train", "val"} <= folders.keys():
        declared = {split: {"images": folders[split]} for split in ("train", "val")}
    reader = open_dataset(
        "mine", Dataset.model_validate({"format": kind, "root": str(root), "uncovered": "void"} | declared)
    )
    labelled = [sample for sample in reader.samples(reader.splits[0]) if sample.mask][:LOOKED_AT]
    if not labelled:
        raise UserError(f"no image in {root} has a shape drawn on it. Label some, and export again.")
    covered = sum((reader.labels(sample)[0] != VOID).mean() for sample in labelled) / len(labelled)
    names = list(reader.classes)
    is_void = covered > NEARLY_COVERED and len(names) > 1 and "background" not in names
    choice, other = ("void", "background") if is_void else ("background", "void")
    meaning = "unlabelled" if is_void else "the class background"
    note = f"Shapes cover {covered:.0%} of the pixels, so the rest count as {meaning}."
    note += f" If that is wrong, set `uncovered: {other}`."
    return declared | {"classes": names, "uncovered": choice}, [note]


def describe(reader: Format) -> list[str]:
    notes = []
    for split in reader.splits:
        samples = reader.samples(split)
        notes.append(f"{split}: {len(samples)} images, {sum(bool(each.mask) for each in samples)} labelled.")
    if "val" not in reader.splits:
        notes.append("There is no `val`, so a fifth of the labelled images will give the score.")
    return [*notes, f"Classes: {', '.join(reader.classes)}."]


def discover(given: Path, kind: str | None = None) -> tuple[dict[str, Any], list[str]]:
    """The declaration, and what was decided on the way."""
    root = given.parent if given.suffix == ".json" and given.is_file() else given
    if not root.is_dir():
        raise UserError(
            f"{root} is not a folder. {'Unpack it first.' if root.exists() else 'Correct the path.'}"
        )
    found = formats_in(root)
    if not kind and len(found) > 1:
        choices = " or ".join(f"--format {name}" for name in found)
        raise UserError(f"{root} holds labels in several formats. Choose with {choices}.")
    kind = kind or next(iter(found), "folder")
    root = found.get(kind, root)
    details, notes = (
        declare_folder(root) if kind == "folder" else ({}, []) if kind == "voc" else declare_drawn(root, kind)
    )
    declared = {"format": kind, "root": str(root), **details}
    reader = open_dataset("mine", Dataset.model_validate(declared))
    return declared, [f"Format: {kind}.", *describe(reader), *notes]
