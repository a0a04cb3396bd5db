"""Finds copies of one image: the same bytes, the same picture saved again, and Roboflow's augmented ones."""

import re
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from c2a.data.formats.base import Sample

SIDE = 16
TOLERANCE = 0.04  # of a thumbnail's own contrast


def origin(sample: Sample) -> str | None:
    match = re.fullmatch(r"(?:.*/)?(.+)\.rf\.\w+(\.\w+)?", sample.name)
    return match[1] if match else None


def thumbnail(image: np.ndarray) -> str:
    return Image.fromarray(image).resize((SIDE, SIDE), Image.Resampling.BOX).convert("L").tobytes().hex()


def families(
    samples: Sequence[Sample], content: dict[str, str], glance: Callable[[Sample], str]
) -> dict[str, str]:
    """For each content hash, the lowest hash among its copies."""
    first = {content[sample.image]: sample for sample in samples}
    hashes, family = sorted(first), {name: name for name in first}

    def head(name: str) -> str:
        while family[name] != name:
            name = family[name]
        return name

    def join(*names: str) -> None:
        heads = set(map(head, names))
        family.update(dict.fromkeys(heads, min(heads)))

    origins: dict[str, str] = {}
    for sample in samples:
        if source := origin(sample):
            join(content[sample.image], origins.setdefault(source, content[sample.image]))
    small = np.array([list(bytes.fromhex(glance(first[name]))) for name in hashes], np.float32)
    squares, reach = np.square(small - 128).sum(1), (TOLERANCE * SIDE) ** 2 * small.var(1)
    small -= 128
    for index, name in enumerate(hashes):
        distances = squares[:index] + squares[index] - 2 * small[:index] @ small[index]
        join(name, *(hashes[other] for other in np.flatnonzero(distances < reach[index])))
    return {name: head(name) for name in hashes}
