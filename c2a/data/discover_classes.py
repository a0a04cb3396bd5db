"""Works out classes from the values that masks hold."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from c2a.config.datasets import MAX_CLASSES
from c2a.data.images import opened
from c2a.data.masks import MAX_STRAY_SHARE, Legend
from c2a.data.parallel import parallel_map
from c2a.errors import UserError


def mask_values(masks: list[str]) -> dict[int | str, float]:
    """The values that are no strays, with their shares. Palettes that disagree are read by colour."""
    palettes: dict[int, set[tuple[int, ...]]] = {}
    has_colours = False
    for path in masks:
        with opened(path) as mask:
            has_colours |= len(mask.getbands()) >= 3
            levels = mask.getpalette() or []
            for index in np.flatnonzero(mask.histogram()).tolist() if mask.mode == "P" else []:
                palettes.setdefault(index, set()).add(tuple(levels[3 * index : 3 * index + 3]))
    legend, counts = Legend({}, []), Counter[str]()
    legend.by_colour = any(len(each) > 1 for each in palettes.values()) or (has_colours and bool(palettes))
    for _, found in parallel_map(legend.read, masks):
        counts.update(found)
    kept, budget = dict(counts), MAX_STRAY_SHARE * counts.total()
    is_coloured = any(value.startswith('"') for value in counts)
    for value, count in counts.most_common()[::-1]:
        # Blended edges leave many rare colours, but a rare number is a small class.
        if (is_coloured or len(counts) > 32) and count < budget / 10 and len(kept) > 2:
            budget -= count
            del kept[value]
    if len(kept) > MAX_CLASSES:
        raise UserError(
            f"masks such as {masks[0]} hold {len(kept)} values. Export them without smoothed edges."
        )
    grey = '"#{0:02X}{0:02X}{0:02X}"'.format
    named = {
        grey(int(v)) if is_coloured and v.isdecimal() and int(v) < 256 else v: n for v, n in kept.items()
    }
    return {int(v) if v.isdecimal() else v.strip('"'): count / counts.total() for v, count in named.items()}


def declare_classes(root: Path, masks: list[str]) -> tuple[dict[str, Any], list[str]]:
    shares = mask_values(masks)
    numbers = [value for value in shares if isinstance(value, int) and value != 255]
    ignore = [255] if 255 in shares and len(numbers) > 1 and max(numbers) < 64 else []
    values = sorted(
        (value for value in shares if value not in ignore), key=lambda each: (isinstance(each, str), each)
    )
    if len(values) < 2:
        raise UserError(
            f"the masks in {root} hold only the value {values[0] if values else 'void'}. Label more."
        )
    classes = {f"class_{str(value).lstrip('#')}": value for value in values}
    notes = [
        f"{name} is the value {value}: {shares[value]:.1%} of the pixels." for name, value in classes.items()
    ]
    notes += ["255 is taken to mean unlabelled."] * bool(ignore)
    notes.append("Rename the classes, and move any value that means unlabelled to `ignore`.")
    return {"classes": classes, "ignore": ignore}, notes
