"""Which images are the shots, and which are held out for scoring."""

import re
from collections.abc import Iterable
from functools import lru_cache

from c2a.errors import UserError
from c2a.hashing import digest

HELD_OUT_SHARE = 0.2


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


def hold_out(families: dict[str, str]) -> set[str]:
    """A fifth of the images, each with all its copies."""
    heads = shuffled(set(families.values()), "held out")
    held = set(heads[: max(1, round(HELD_OUT_SHARE * len(heads)))])
    return {name for name, head in families.items() if head in held}
