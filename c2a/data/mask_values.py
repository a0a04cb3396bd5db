"""`c2a init --from`: classes, from the values that masks hold."""

from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np

from c2a.config.datasets import MAX_CLASSES, UNPAINTED
from c2a.data.class_names import Names, find_names
from c2a.data.edges import blended, equal_neighbours
from c2a.data.files import split_place
from c2a.data.formats.base import Format, Proposal
from c2a.data.images import opened, tiff_layout
from c2a.data.mask_files import read_mask_file
from c2a.data.masks import BLANK, COLOUR, GREY, MANY_VALUES, codes_of, refuse_lossy, sharpened, value_of
from c2a.data.parallel import parallel_map
from c2a.data.samples import Sample
from c2a.errors import UserError

PHOTO_VALUES = 32  # more than these come from a photograph, or from smoothing
COMMON = 0.05  # a value with this share of a mask is no stray


class Census(NamedTuple):
    """By code, its pixels: all, those that blend their neighbours, those in lines, and those in areas."""

    pixels: Counter[int]
    blends: Counter[int]
    lines: Counter[int]
    areas: Counter[int]


def tally(codes: np.ndarray) -> Counter[int]:
    values, counts = np.unique(codes, return_counts=True)
    return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))


def census(dataset: Format, by_colour: bool, sample: Sample) -> Census:
    mask = read_mask_file(str(sample.mask), by_colour)
    if (sharp := sharpened(mask)) is not None:
        return Census(tally(sharp), Counter(), tally(sharp), tally(sharp))
    refuse_lossy(mask, str(sample.mask))
    codes = codes_of(mask.values).astype(np.int32)
    if mask.clear is not None:
        codes[mask.clear] = BLANK
    pixels, many = tally(codes), MANY_VALUES if mask.values.ndim == 3 else PHOTO_VALUES
    shown = mask.shows(dataset.image(sample)) if len(pixels) > many else None
    if shown is not None and shown.mean() > 0.1 and len(tally(codes[shown])) > many:
        # Paint that happens to match the image in places is still paint.
        paint = [code for code, count in tally(codes[~shown]).items() if 2 * count > pixels[code]]
        pixels = tally(codes := np.where(shown & ~np.isin(codes, paint), BLANK, codes))
    common = Counter({code: count for code, count in pixels.items() if count > COMMON * codes.size})
    rare = ~np.isin(codes, list(common))
    rare[[0, -1]] = rare[:, [0, -1]] = False  # tools leave lines along the border
    values, neighbours = codes[rare], equal_neighbours(codes, rare)
    lines, areas = (tally(values[neighbours >= least]) + common for least in (2, 6))
    return Census(pixels, tally(values[blended(mask.values, rare)]), lines, areas)


def palettes_disagree(masks: list[str]) -> bool:
    """Then their indices mean nothing, and they are read by colour. So they are among colour masks."""
    colours: dict[int, set[tuple[int, ...]]] = {}
    has_colours = False
    for place in masks:
        if (layout := tiff_layout(place)) and not layout.is_picture:
            continue
        with opened(place) as mask:
            has_colours |= len(mask.getbands()) >= 3
            levels = mask.getpalette() or []
            for index in np.flatnonzero(mask.histogram()).tolist() if mask.mode == "P" else []:
                colours.setdefault(index, set()).add(tuple(levels[3 * index : 3 * index + 3]))
    return any(len(each) > 1 for each in colours.values()) or (has_colours and bool(colours))


def drawn_values(dataset: Format, samples: list[Sample], by_colour: bool) -> dict[int | str, float]:
    """The values that someone drew, with their shares. What smoothing or a slip of the brush left is not."""
    total = Census(Counter(), Counter(), Counter(), Counter())
    for found in parallel_map(partial(census, dataset, by_colour), samples):
        for counts, more in zip(total, found, strict=True):
            counts.update(more)
    solid = total.areas if len(total.pixels) > PHOTO_VALUES else total.lines
    drawn = [code for code, count in total.pixels.items() if solid[code] and 2 * total.blends[code] < count]
    is_coloured = by_colour or any(code >= COLOUR and (code - COLOUR) % GREY for code in drawn)
    if not is_coloured and len(total.pixels) <= 2 * MANY_VALUES:  # a rare number is a small class
        drawn = list(total.pixels)
    shares = Counter[int | str]()
    for code in drawn:
        grey = COLOUR | code * GREY if code < 256 else code
        shares[value_of(grey if is_coloured else code & 255 if code >= COLOUR else code)] += total.pixels[
            code
        ]
    if len(shares) > MAX_CLASSES:
        raise UserError(
            f"masks such as {samples[0].mask} hold {len(shares)} values,"
            f" and {MAX_CLASSES} classes are the limit."
            " If they number the objects, save them with one value for each class."
        )
    return {value: count / total.pixels.total() for value, count in shares.items()}


def propose_classes(dataset: Format) -> Proposal:
    samples = [each for split in dataset.splits for each in dataset.samples(split) if each.mask]
    if not samples:
        raise UserError(f"no mask in {dataset.root} has the name of an image. Name them alike.")
    masks = [str(sample.mask) for sample in samples]
    named, source = find_names(dataset.root, [split_place(mask)[0] for mask in masks])
    known = [value for values in named.values() for value in values]
    by_colour = (
        any(isinstance(value, str) for value in known) and has_palette(masks[0])
    ) or palettes_disagree(masks)
    shares = drawn_values(dataset, samples, by_colour)
    if not set(known) & set(shares):  # they name other masks' values
        named, known = {}, []
    numbers = [value for value in shares if isinstance(value, int) and 0 <= value != 255]
    is_255_void = len(numbers) > 1 and max(numbers) < 64
    new = sorted(shares.keys() - known, key=lambda value: (value != UNPAINTED, isinstance(value, str), value))
    ignore: list[int | str] = [
        value
        for value in new
        if isinstance(value, int) and (value < 0 < len(numbers) - 1 or (value == 255 and is_255_void))
    ]
    if UNPAINTED in new and ("background" in named or (shares[UNPAINTED] < 0.2 and len(shares) > 2)):
        ignore.append(UNPAINTED)
    classes: Names = named | {
        "background" if value == UNPAINTED else f"class_{str(value).lstrip('#')}": [value]
        for value in new
        if value not in ignore
    }
    if len(classes) < 2:
        raise UserError(
            f"the masks in {dataset.root} hold only the value {next(iter(shares), 'void')}, and two classes"
            " are needed. Check that the labels were exported with them."
        )
    notes = [f"The classes' names are from {source}."] * bool(named)
    for name, values in classes.items():
        share = sum(shares.get(each, 0) for each in values)
        notes.append(f"{name} is the value {values[0]}: {share:.1%} of the pixels.")
    if (rest := 1 - sum(shares.values())) > 1e-9:
        notes.append(f"{rest:.3%} of the pixels are specks or soft edges in other values, and are ignored.")
    notes += [f"{value} is taken to mean unlabelled." for value in ignore]
    notes += ["Rename the classes, and move any value that means unlabelled to `ignore`."] * bool(new)
    return Proposal(
        {
            "classes": {name: each if each[1:] else each[0] for name, each in classes.items()},
            "ignore": ignore,
        },
        notes,
    )


def has_palette(place: str) -> bool:
    if tiff_layout(place):
        return False
    with opened(place) as mask:
        return mask.mode == "P"
