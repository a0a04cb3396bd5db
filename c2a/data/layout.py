"""`c2a init --from`: where a folder keeps its images and its masks."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from c2a.data.files import (
    find_files,
    find_images,
    is_signed,
    matching_folders,
    split_of,
    without_predictions,
    words,
)
from c2a.data.mask_pairs import LOOKED_AT, Pair, find_pairs, mask_codes
from c2a.data.pairing import USUAL_SUFFIXES, ImageNames, has_mask_word, role_of
from c2a.data.signatures import is_unedited
from c2a.errors import UserError

PREVIEW_WORDS = {"visualization", "visualizations", "viz", "overlay", "overlays", "preview", "previews"}
# Of labels that c2a cannot read, or cannot place.
OTHER_LABELS = ".json .xml .txt .csv .geojson .npy .npz .mat .nii .gz .nrrd .mha .h5 .roi .zip .shp .psd .xcf"


class Link(NamedTuple):
    images: Path
    masks: Path
    split: str


class Layout(NamedTuple):
    keys: dict[str, Any]
    notes: list[str]
    has_class_folders: bool


def link_of(pair: Pair, pinned: set[Path]) -> Link:
    """The highest folders under which the pair has one path, short of those that are `pinned`."""
    images, masks = pair.image.parent, pair.mask.parent
    split = split_of(str(masks)) or split_of(str(images)) or "train"
    while (
        images.name
        and images.name == masks.name
        and not split_of(images.name)
        and images.parent not in pinned
    ):
        if images != masks and role_of(images.name):
            break
        images, masks = images.parent, masks.parent
    return Link(images, masks, split)


def are_class_folders(root: Path, rivals: dict[Path, list[Pair]]) -> bool:
    """Folders of black-and-white masks that mark different pixels, as two annotators' would not."""
    if role_of(str(min(rivals).parent)) != "mask":
        return False
    marked: dict[Path, np.ndarray] = {}
    for pairs in rivals.values():
        for pair in pairs[:LOOKED_AT]:
            if (codes := mask_codes(root / pair.mask)) is None or len(np.unique(codes)) > 2:
                return False
            own = codes > codes.min()
            other = marked.setdefault(pair.image, own)
            if (
                other is not own
                and other.shape == own.shape
                and 2 * (own & other).sum() > (own | other).sum()
            ):
                return False
    return True


def pattern(root: Path, folders: list[Path]) -> str | None:
    """One path, or a glob that names just these folders."""
    if len(folders) == 1:
        return str(folders[0])
    if len({len(folder.parts) for folder in folders}) > 1:
        return None
    columns = [list(names) for names in zip(*(folder.parts for folder in folders), strict=True)]
    starts = (glob.escape(os.path.commonprefix(names)) + "*" * (len(set(names)) > 1) for names in columns)  # noqa: RUF071 (letters are meant)
    found = "/".join(starts)
    return found if matching_folders(root, found) == sorted(map(str, folders)) else None


def declare_split(root: Path, links: list[Link], may_glob: bool) -> dict[str, Any]:
    images, masks = [link.images for link in links], [link.masks for link in links]
    globs = pattern(root, images), pattern(root, masks)
    varying = {part for link in links for part in set(link.images.parts) ^ set(link.masks.parts)}
    if all(globs) and (len(links) == 1 or (may_glob and len(varying) <= 2)):
        return dict(zip(("images", "masks"), globs, strict=True))
    return {"images": list(map(str, images)), "masks": list(map(str, masks))}


def choose(question: str, choices: Iterable[object]) -> UserError:
    listed = ", ".join(sorted(map(str, choices)))
    return UserError(
        f"{question}: {listed}. Choose with --labels NAME. If each is a folder of one class, and"
        " they lie side by side, add --format class_folders."
    )


def no_labels(root: Path, files: list[Path], drafts: int) -> UserError:
    others = find_files(root, frozenset(OTHER_LABELS.split()))
    folders = sorted({str(file.parent) for file in files})
    if not files:
        return UserError(
            f"{root} holds no images that c2a reads. Give the folder that holds the images and their labels."
        )
    if drafts:
        return UserError(
            f"{root} holds no labels but {drafts} unedited drafts of `c2a predict`. Correct some."
        )
    if others or folders[1:] or any(has_mask_word(file.name) for file in files):
        seen = f"The images are in {', '.join(folders[:4])}" + (
            f", and {others[0]} is in no format that c2a reads" if others else ""
        )
        return UserError(
            f"no labels in {root} could be paired with its images. {seen}. Name each mask like its image, or"
            " export as COCO, YOLO, CVAT, Label Studio, labelme or VOC."
        )
    return UserError(
        f"{root} holds only images. If their labels lie elsewhere, give the folder that holds both."
        " If there are none yet, `c2a suggest` says where to start."
    )


def candidate_files(root: Path) -> tuple[list[Path], int]:
    """The files that may be images or masks, and the number of unedited drafts that are not."""
    paths = find_images(root)
    predicted = set(paths).difference(without_predictions(paths))
    masks = {path for path in predicted if not re.search("/(overlays|probabilities)/", path)}
    masks -= {path for path in masks if path.endswith(".jpg") and is_signed(path)}
    drafts = {path for path in masks if is_unedited(Path(path))}
    files = [
        Path(path).relative_to(root)
        for path in paths
        if path not in predicted or (path in masks and path not in drafts)
    ]
    return [file for file in files if not PREVIEW_WORDS & set(words(str(file.parent)))] or files, len(drafts)


def chosen_pairs(root: Path, pairs: list[Pair], labels: str) -> list[Pair]:
    folder, suffix = f"/{labels.strip('/')}/", labels.strip("_-")
    chosen = [
        each
        for each in pairs
        if folder in f"/{root}/{each.mask.parent}/" or suffix == str(each.suffix).strip("_-")
    ]
    if not chosen:
        raise choose(
            f"--labels {labels} is none of those whose names fit the images",
            {each.suffix or each.mask.parent for each in pairs},
        )
    return chosen


def group_by_images(pairs: list[Pair], files: list[Path]) -> dict[tuple[Path, str], dict[Path, list[Pair]]]:
    """The folders of masks for each folder of images and split. `test` is used only if it is alone."""
    pinned = {parent for file in files if split_of(str(file.parent)) == "test" for parent in file.parents}
    links = [link_of(pair, pinned) for pair in pairs]
    first: str = min({link.split for link in links}, key=["train", "val", "test"].index)
    splits, groups = {"val": "val", first: "train"}, dict[tuple[Path, str], dict[Path, list[Pair]]]()
    for link, pair in zip(links, pairs, strict=True):
        if link.split in splits:
            groups.setdefault((link.images, splits[link.split]), {}).setdefault(link.masks, []).append(pair)
    return groups


def find_layout(root: Path, labels: str | None, by_class: bool = False) -> Layout:
    """`by_class` says that folders of masks for the same images are classes, whatever they look like."""
    files, drafts = candidate_files(root)
    if not (found := find_pairs(root, files)):
        raise no_labels(root, files, drafts)
    groups = group_by_images(chosen_pairs(root, found, labels) if labels else found, files)
    for (images, _), rivals in groups.items():
        are_siblings = len({folder.parent for folder in rivals}) == 1
        if len(rivals) > 1 and not (are_siblings and (by_class or are_class_folders(root, rivals))):
            raise choose(f"several folders hold masks of {root / images}", rivals)
    by_class = by_class or any(len(rivals) > 1 for rivals in groups.values())
    links = [
        Link(images, min(rivals).parent if by_class else min(rivals), split)
        for (images, split), rivals in groups.items()
    ]
    by_split = {split: [link for link in links if link.split == split] for split in ("train", "val")}
    keys = {split: declare_split(root, own, not by_class) for split, own in by_split.items() if own}
    pairs = [pair for rivals in groups.values() for own in rivals.values() for pair in own]
    suffix = {} if by_class else declare_suffix(root, pairs, bool(labels) and len(found) > len(pairs))
    homes = {folder for link in links for folder in link[:2]}
    unused = {file.parent: file for file in files if homes.isdisjoint(file.parents)}
    paired = {file.parent for pair in found for file in pair[:2]}
    for folder in [] if labels else sorted(unused.keys() - paired):
        rival = next((link.masks for link in links if link.masks.parent == folder.parent), None)
        if rival and not split_of(folder.name) and mask_codes(root / unused[folder]) is not None:
            raise choose(
                "two folders could be the labels, though only one has the images' names", [rival, folder]
            )
    return Layout(keys | suffix, [f"{root / folder} is not used." for folder in list(unused)[:6]], by_class)


def declare_suffix(root: Path, pairs: list[Pair], is_chosen: bool) -> dict[str, str]:
    suffixes = Counter(pair.suffix for pair in pairs)
    if len(suffixes) > 1 and len({pair.image for pair in pairs}) < len(pairs):
        raise choose(
            f"images in {root} have several masks, whose names end in",
            (each or "(nothing)" for each in suffixes),
        )
    suffix = suffixes.most_common(1)[0][0]
    is_usual = suffixes.keys() <= {None, "", *USUAL_SUFFIXES}
    fits_all = len(suffixes) == 1 or not all(
        ImageNames([each.image.name], None).owners(each.mask.name) for each in pairs
    )
    return {"mask_suffix": suffix} if suffix and fits_all and (is_chosen or not is_usual) else {}
