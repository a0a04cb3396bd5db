"""Finds copies of one image: the same bytes, the same picture saved again, and Roboflow's augmented ones."""

import base64
import re
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image

from c2a.data.samples import Record

SIDE = 16
TOLERANCE = 0.04  # of a thumbnail's own contrast
ROUNDING = 0.8  # grey levels by which saving again moves a thumbnail, however flat it is
LOCAL_CHANGE = 6  # in tolerances: one spot that differs more is an object, as from a fixed camera


def thumbnail(image: np.ndarray) -> str:
    small = Image.fromarray(image).convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    return base64.b64encode(small.tobytes()).decode()


def origin(record: Record) -> str | None:
    match = re.fullmatch(r"(?:.*/)?(.+)\.rf\.\w+(\.\w+)?", record.name)
    return match[1] if match else None


def identities(record: Record) -> set[str]:
    return {record.image, f"origin {origin(record) or record.image}"}


def lookalikes(first: Sequence[Record], second: Sequence[Record]) -> Iterator[tuple[int, int]]:
    """The positions of pairs whose thumbnails differ only as much as saving again makes them."""

    def pixels(records: Sequence[Record]) -> np.ndarray:
        stored = b"".join(base64.b64decode(each.thumbnail) or bytes(SIDE**2) for each in records)
        return np.frombuffer(stored, np.uint8).reshape(-1, SIDE**2).astype(np.float32)

    def coarse(small: np.ndarray) -> np.ndarray:
        return small.reshape(-1, 4, SIDE // 4, 4, SIDE // 4).mean((2, 4)).reshape(-1, 16)

    others = pixels(second)
    means, blocks, contrasts = others.mean(1), coarse(others), others.std(1)
    for at, small in enumerate(pixels(first)):
        contrast = np.minimum(contrasts, small.std())
        tolerance = np.maximum(TOLERANCE * contrast, np.minimum(ROUNDING, contrast / 2))
        # Averages differ less than pixels do, so they rule out most pairs cheaply.
        near = np.flatnonzero(abs(means - small.mean()) < tolerance)
        near = near[np.square(blocks[near] - coarse(small)).mean(1) < tolerance[near] ** 2]
        errors = abs(others[near] - small) / tolerance[near, None]
        for other in near[(np.square(errors).mean(1) < 1) & (errors.max(1) < LOCAL_CHANGE)]:
            yield at, int(other)


def copies_among(scored: Sequence[Record], trained: Sequence[Record]) -> set[str]:
    """The hashes of the scored images that training has seen."""
    seen = {identity for record in trained for identity in identities(record)}
    exact = {record.image for record in scored if identities(record) & seen}
    return exact | {scored[at].image for at, _ in lookalikes(scored, trained)}


def copy_groups(records: Sequence[Record], whole_stacks: bool = False) -> list[list[Record]]:
    """The records, with each image's copies in one group."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and needed only without a `val`

    pairs, first = list(lookalikes(records, records)), dict[str, int]()
    for at, record in enumerate(records):
        stack = {f"file {record.name.partition('::')[0]}"} if whole_stacks else set()
        pairs += [(at, first.setdefault(identity, at)) for identity in identities(record) | stack]
    if not pairs:
        return []
    count, labels = csgraph.connected_components(coo_array((np.ones(len(pairs)), np.transpose(pairs))))
    groups: list[list[Record]] = [[] for _ in range(count)]
    for record, label in zip(records, labels, strict=True):
        groups[label].append(record)
    return groups
