"""Which images are the shots, and which are held out for scoring."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from c2a.data.copies import copy_groups
from c2a.data.samples import Record
from c2a.errors import UserError
from c2a.hashing import digest

HELD_OUT_SHARE, FEWEST, MOST = 0.2, 0.15, 0.3
FEWEST_STACKS = 3  # from which whole stacks are held out, as neighbouring slices look alike


def shuffled(names: Iterable[str], salt: int | str) -> list[str]:
    """An order that adding or removing names does not disturb, and that no library version changes."""
    return list(ranked(tuple(names), salt))


@lru_cache(maxsize=32)
def ranked(names: tuple[str, ...], salt: int | str) -> list[str]:
    """A grid asks for the same order at each of its label counts."""
    return sorted(names, key=lambda name: digest([salt, name]))


def draw(names: list[str], count: int, seed: int, split: int | None, owner: str) -> list[str]:
    """Smaller draws lie within larger ones. Splits are disjoint, whatever the seed."""
    end = count * (1 + (split or 0))
    if end > len(names):
        wanted = f"{count} shots" + (f" in split {split} need {end} images" if split else " are asked for")
        raise UserError(
            f"{wanted}, but {owner} has {len(names)} labelled images. Lower `shots`, use `shots: all`,"
            " or label more images."
        )
    return shuffled(names, seed if split is None else "split")[end - count : end]


def by_group(names: list[str], expression: str) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    pattern = re.compile(expression)
    for name in names:
        match = pattern.search(name.rpartition("/")[2]) or pattern.search(name)
        if not match:
            raise UserError(f"the dataset's `group`, {pattern.pattern}, does not match {name}. Correct it.")
        groups.setdefault(match.group(1 if pattern.groups else 0), []).append(name)
    return groups


def hold_out_by_class(labelled: Sequence[Record], dataset_name: str) -> set[str]:
    """About a fifth of the images, each with its copies, so that every class is on both sides if it can be.

    An image's own hash says whether it is held out, so that adding labels seldom moves the others.
    """
    groups = copy_groups(labelled, whole_stacks=True)
    groups = groups if len(groups) >= FEWEST_STACKS else copy_groups(labelled)
    if len(groups) < 2:
        raise UserError(
            f"datasets.{dataset_name} has no `val` and fewer than two different labelled images."
            " Label more, so that one can be held out for the score."
        )
    draws = [int(digest(["held out", min(each.image for each in group)])[:8], 16) / 16**8 for group in groups]
    order = sorted(range(len(groups)), key=draws.__getitem__)
    classes = [{index for record in group for index in record.classes} for group in groups]
    in_training = Counter(index for each in classes for index in each)
    held: set[int] = set()

    def hold_first(candidates: Iterable[int]) -> None:
        for group in candidates:
            if group not in held and all(in_training[index] > 1 for index in classes[group]):
                held.add(group)
                in_training.subtract(classes[group])
                return

    for index in sorted(in_training, key=lambda index: (in_training[index], index)):
        if not any(index in classes[group] for group in held):
            hold_first(group for group in order if index in classes[group])
    for group in order:
        share = MOST if draws[group] < HELD_OUT_SHARE else FEWEST
        if len(held) < max(1, round(share * len(groups))):
            hold_first([group])
    return {record.image for group in held or order[:1] for record in groups[group]}
