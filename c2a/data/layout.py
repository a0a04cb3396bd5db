"""`c2a init --from`: where a folder keeps its images and its masks."""

import glob
import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from c2a.data.files import (
    composed,
    find_files,
    find_images,
    is_signed,
    matching_folders,
    split_of,
    without_predictions,
    words,
)
from c2a.data.images import slices
from c2a.data.mask_files import read_mask_file
from c2a.data.masks import codes_of, sharpened
from c2a.data.pairing import USUAL_SUFFIXES, ImageNames, has_mask_word, plain_name, role_of, suffixes_of
from c2a.data.signatures import is_unedited
from c2a.errors import UserError

LOOKED_AT = 3
PREVIEW_WORDS = {"visualization", "visualizations", "viz", "overlay", "overlays", "preview", "previews"}
# Of labels that c2a cannot read, or cannot place.
OTHER_LABELS = ".json .xml .txt .csv .geojson .npy .npz .mat .nii .gz .nrrd .mha .h5 .roi .zip .shp .psd .xcf"


class Pair(NamedTuple):
    """Paths from the root. `suffix` is what the mask's name adds to the image's, if that can be said."""

    image: Path
    mask: Path
    suffix: str | None


class Link(NamedTuple):
    images: Path
    masks: Path
    split: str


class Layout(NamedTuple):
    keys: dict[str, Any]
    notes: list[str]
    has_class_folders: bool


def mask_codes(path: Path) -> np.ndarray | None:
    """Its values, if it looks like a mask: flat areas of few values."""
    with suppress(UserError):
        mask = read_mask_file(slices(str(path))[0])
        if (codes := sharpened(mask)) is not None:
            return codes
        codes = codes_of(mask.values)
        if not mask.is_lossy and (codes[:, 1:] == codes[:, :-1]).mean() > 0.7 and len(np.unique(codes)) < 64:
            return codes
    return None


def group_files(files: list[Path]) -> dict[tuple[Path, str], list[Path]]:
    """By folder, and by what marks a file as the companion of another in that folder."""
    folders: dict[Path, list[Path]] = {}
    for file in files:
        folders.setdefault(file.parent, []).append(file)
    groups: dict[tuple[Path, str], list[Path]] = {}
    for folder, own in folders.items():
        stems, is_masks = Counter(file.stem for file in own), role_of(str(folder)) == "mask"
        plain = ImageNames((file.name for file in own if not has_mask_word(file.name)), None)
        for file in own:
            ends = [end for end in suffixes_of(file.stem) if file.stem.removesuffix(end) in stems]
            ends += ["mask"] if has_mask_word(file.name) and plain.owners(file.name) else []
            ends += [file.suffix] if stems[file.stem] > 1 else []
            groups.setdefault((folder, ends[0] if ends and not is_masks else ""), []).append(file)
    return groups


def find_pairs(root: Path, files: list[Path]) -> list[Pair]:
    """Masks are known by their names and by their looks. If that leaves no pairs, either alone is tried."""
    groups = group_files(files)
    by_name = {key for key in groups if role_of(str(key[0])) == "mask" or has_mask_word(f"{key[1]}.")}
    by_looks = {
        (folder, end)
        for (folder, end), own in groups.items()
        if (end or role_of(str(folder)) != "image")
        and all(mask_codes(root / file) is not None for file in own[:LOOKED_AT])
    }
    for keys in (by_name | by_looks, by_name, by_looks):
        masks = {file for key in keys for file in groups[key]}
        if pairs := pair_up(root, [file for file in files if file not in masks], sorted(masks)):
            return pairs
    return []


@cache
def closeness(images: Path, masks: Path) -> tuple[int, bool]:
    first, second = ({plain_name(f"{part}.") for part in each.parts} - {""} for each in (images, masks))
    return -len(first ^ second), role_of(str(images)) == "image"


def pair_up(root: Path, images: list[Path], masks: list[Path]) -> list[Pair]:
    by_name: dict[str, list[Path]] = {}
    for image in images:
        by_name.setdefault(composed(image.name), []).append(image)
    names, pairs, split_at = ImageNames(by_name, None, any_suffix=True), [], cache(split_of)
    for mask in masks:
        options = [image for name in names.owners(composed(mask.name)) for image in by_name[name]]
        if split := split_at(str(mask.parent)):
            options = [image for image in options if split_at(str(image.parent)) in (split, None)]
        if not options:
            continue
        best = max(closeness(image.parent, mask.parent) for image in options)
        image, *others = (image for image in options if closeness(image.parent, mask.parent) == best)
        if folders := sorted({str(each.parent) for each in others} - {str(image.parent)}):
            raise UserError(
                f"{root / mask.parent} fits several folders of images:"
                f" {', '.join([str(image.parent), *folders])}."
                " Run `c2a init` without --from, and name the right one under `train` in params.yaml."
            )
        pairs.append(Pair(image, mask, added_suffix(image, mask)))
    return pairs


def added_suffix(image: Path, mask: Path) -> str | None:
    if mask.stem in (image.stem, image.name):
        return mask.suffix if image.with_suffix(mask.suffix) == mask else ""
    if mask.stem.startswith(image.stem):
        return mask.stem.removeprefix(image.stem)
    ends = (
        end for end in suffixes_of(mask.stem) if image.stem.startswith(mask.stem.removesuffix(end) + end[0])
    )
    return next(
        (end for end in ends if plain_name(f"{mask.stem.removesuffix(end)}.") == plain_name(image.name)), None
    )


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
    """Sibling folders of black-and-white masks that mark different pixels, as two annotators' would not."""
    if len({folder.parent for folder in rivals}) > 1 or role_of(str(next(iter(rivals)).parent)) != "mask":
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
    are_alike = all(
        len(set(link.images.parts) ^ set(link.masks.parts)) == len(set(images[0].parts) ^ set(masks[0].parts))
        for link in links
    )
    varying = {part for link in links for part in set(link.images.parts) ^ set(link.masks.parts)}
    if all(globs) and (len(links) == 1 or (may_glob and are_alike and len(varying) <= 2)):
        return dict(zip(("images", "masks"), globs, strict=True))
    return {"images": list(map(str, images)), "masks": list(map(str, masks))}


def choose(question: str, choices: Iterable[object]) -> UserError:
    listed = ", ".join(sorted(map(str, choices)))
    return UserError(
        f"{question}: {listed}. Choose with --labels NAME. If each is one class,"
        " lay them out as masks/CLASS/."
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


def find_layout(root: Path, labels: str | None) -> Layout:
    paths = find_images(root)
    photos = set(without_predictions(paths))
    predicted = [
        path
        for path in paths
        if path not in photos and "/overlays/" not in path and "/probabilities/" not in path
    ]
    drafts = {
        path for path in predicted if is_unedited(Path(path)) or (is_signed(path) and path.endswith(".jpg"))
    }
    files = [Path(path).relative_to(root) for path in sorted(photos.union(predicted) - drafts)]
    files = [file for file in files if not PREVIEW_WORDS.intersection(words(str(file.parent)))] or files
    if not (found := find_pairs(root, files)):
        raise no_labels(root, files, len(drafts))
    wanted = f"/{str(labels).strip('/')}/"
    pairs = [
        each
        for each in found
        if not labels
        or wanted in f"/{root}/{each.mask.parent}/"
        or labels.strip("_-") == str(each.suffix).strip("_-")
    ]
    if not pairs:
        raise choose(f"--labels {labels} is none of", {each.suffix or each.mask.parent for each in found})
    pinned = {parent for file in files if split_of(str(file.parent)) == "test" for parent in file.parents}
    by_images: dict[tuple[Path, str], dict[Path, list[Pair]]] = {}
    for pair in pairs:
        link = link_of(pair, pinned)
        by_images.setdefault((link.images, link.split), {}).setdefault(link.masks, []).append(pair)
    splits = {split for _, split in by_images}
    first: str = next(split for split in ("train", "val", "test") if split in splits)
    roles = {"val": "val", first: "train"}
    used = {key: rivals for key, rivals in by_images.items() if key[1] in roles}
    has_class_folders = any(len(rivals) > 1 for rivals in used.values())
    links: dict[str, list[Link]] = {"train": [], "val": []}
    for (images, split), rivals in used.items():
        if has_class_folders and not are_class_folders(root, rivals) and len(rivals) > 1:
            raise choose(f"several folders hold masks of {root / images}", rivals)
        masks = next(iter(rivals))
        links[roles[split]].append(Link(images, masks.parent if has_class_folders else masks, split))
    keys: dict[str, Any] = {
        split: declare_split(root, own, not has_class_folders) for split, own in links.items() if own
    }
    pairs = [pair for rivals in used.values() for own in rivals.values() for pair in own]
    if not has_class_folders:
        keys |= declare_suffix(root, pairs, is_chosen=len(found) > len(pairs) and bool(labels))
    homes = [folder for own in links.values() for link in own for folder in link[:2]]
    unused = Counter(file.parent for file in files if not any(map(file.is_relative_to, homes)))
    notes = [f"{root / folder} is not used: {count} files." for folder, count in unused.most_common(6)]
    return Layout(keys, notes, has_class_folders)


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
