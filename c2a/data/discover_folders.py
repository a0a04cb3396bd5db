"""Works out where a folder keeps its images and masks."""

import glob
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any

from c2a.config.datasets import Dataset, Split
from c2a.data.discover_classes import declare_classes
from c2a.data.formats import folder
from c2a.data.images import find_images
from c2a.errors import UserError

MASK_FOLDER = re.compile(
    r"(?i)(.*[ _-])?(masks?|labels?|annotations?|anns?|gt|ground.?truth|seg\w*)([ _-].*)?"
)
SPLIT_OF = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
}
Parts = tuple[str, ...]


def split_of(parts: Parts) -> str:
    words = [word for part in parts for word in re.split("[ _-]", part.lower())]
    return next((SPLIT_OF[word] for word in words if word in SPLIT_OF), "train")


def mask_folders(folders: set[Parts]) -> set[Parts]:
    """Each ends at the part that marks it as masks, or at a split's name just below that."""
    found = set()
    for parts in folders:
        marks = [at for at, part in enumerate(parts) if MASK_FOLDER.fullmatch(part)]
        if marks and not re.search("(?i)image|img", parts[marks[-1]]):
            below = parts[marks[-1] + 1 : marks[-1] + 2]
            found.add(parts[: marks[-1] + 1 + bool(below and below[0].lower() in SPLIT_OF)])
    return found


def stems(root: Path, parts: Parts, skip: set[Parts]) -> set[str]:
    home, skipped = root.joinpath(*parts), frozenset(os.path.realpath(root.joinpath(*each)) for each in skip)
    return {os.path.splitext(os.path.relpath(path, home))[0] for path in find_images(home, skipped)}


def partner(root: Path, masks: Parts, all_masks: set[Parts]) -> Parts:
    """The folder of images whose names the masks have."""
    at = max(at for at, part in enumerate(masks) if MASK_FOLDER.fullmatch(part))
    names = stems(root, masks, set())
    names |= {name.removesuffix(end) for name in names for end in (*folder.USUAL_SUFFIXES, Path(name).suffix)}
    siblings = [(path.name,) for path in sorted(root.joinpath(*masks[:at]).iterdir()) if path.is_dir()]
    options = {(*masks[:at], *middle, *masks[at + 1 :]) for middle in (*siblings, ())} - all_masks
    shared = {option: len(names & stems(root, option, all_masks)) for option in sorted(options)}
    best = [option for option, count in shared.items() if count and count == max(shared.values())]
    if not best:
        raise UserError(
            f"no folder beside {root.joinpath(*masks)} has images of its masks' names. Name them alike."
        )
    if best[1:]:
        raise ambiguous(f"{root.joinpath(*masks)} fits several folders of images", best)
    return best[0]


def ambiguous(cause: str, choices: list[Parts]) -> UserError:
    return UserError(
        f"{cause}: {', '.join('/'.join(each) or '.' for each in choices)}. Move the others away, or run"
        " `c2a init` without --from and name the right ones under `train` in params.yaml."
    )


def pattern(folders: list[Parts]) -> str:
    """One path, or a glob for several that differ in some parts."""
    if len(set(folders)) == 1:
        return "/".join(folders[0]) or "."
    if len(set(map(len, folders))) > 1:
        raise ambiguous("the folders lie at different depths", folders)
    return "/".join(wildcard(list(names)) for names in zip(*folders, strict=True))


def wildcard(names: list[str]) -> str:
    start = os.path.commonprefix(names)  # noqa: RUF071 (letters are meant, not folders)
    return glob.escape(start) + "*" * (len(set(names)) > 1)


def find_splits(root: Path) -> dict[str, dict[str, str]]:
    paths = [Path(path).relative_to(root) for path in find_images(root)]
    if not paths:
        raise UserError(f"{root} holds no images. Give the folder that holds your images and their labels.")
    masks = mask_folders({path.parent.parts for path in paths})
    if not masks:
        if not any(path.stem.endswith(folder.USUAL_SUFFIXES[1:]) for path in paths):
            raise UserError(
                f"{root} holds images but no labels that c2a knows: a COCO file, labelme files, a VOC"
                " export, a folder named masks or labels, or names that end in _mask. Label some images;"
                " `c2a suggest` says which."
            )
        return {"train": {"images": ".", "masks": "."}}
    pairs = {each: partner(root, each, masks) for each in sorted(masks)}
    for images, count in Counter(pairs.values()).items():
        if count > 1:
            rivals = [each for each in pairs if pairs[each] == images]
            raise ambiguous(f"several folders hold masks of {root.joinpath(*images)}", rivals)
    by_split = {
        split: [each for each in pairs if split_of(each) == split] for split in ("train", "val", "test")
    }
    by_split["train"] = by_split["train"] or by_split.pop("val") or by_split.pop("test")
    return {
        split: {"images": pattern([pairs[each] for each in own]), "masks": pattern(own)}
        for split in ("train", "val")
        if (own := by_split.get(split))
    }


def declare_folder(root: Path) -> tuple[dict[str, Any], list[str]]:
    splits = find_splits(root)
    layout = {name: Split(**each) for name, each in splits.items()}
    reader = folder.Reader("mine", Dataset.model_construct(root=str(root), **layout))  # type: ignore[arg-type]
    masks = [each.mask for split in splits for each in reader.samples(split) if each.mask]
    classes, notes = declare_classes(root, masks)
    return splits | classes, notes
