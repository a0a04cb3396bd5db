"""`c2a init --from`: which files are masks, and which image each belongs to."""

from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from c2a.data.files import (
    composed,
    split_of,
)
from c2a.data.images import slices
from c2a.data.mask_files import read_mask_file
from c2a.data.masks import codes_of, sharpened
from c2a.data.pairing import ImageNames, has_mask_word, plain_name, role_of, suffixes_of
from c2a.errors import UserError

LOOKED_AT = 3


class Pair(NamedTuple):
    """Paths from the root. `suffix` is what the mask's name adds to the image's, if that can be said."""

    image: Path
    mask: Path
    suffix: str | None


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
