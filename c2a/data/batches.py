"""Keeps a device busy with many images: a GPU takes them in batches, and a CPU one on each core."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import numpy as np
import torch

from c2a.data.parallel import parallel_map

ALONE = 2**21  # pixels from which an image takes the whole device, to bound the memory
PIXELS = {"cuda": 2**22, "mps": 2**20}  # in a batch
SMALLEST = 2**17  # a smaller image counts as this, since it may be enlarged


def batches[Item](
    items: Iterable[Item], size_of: Callable[[Item], Sequence[int]], device: torch.device
) -> Iterator[list[Item]]:
    """Runs of items of one size. A full one is given before the next item is read."""
    batch, size = list[Item](), list[int]()
    for item in items:
        if batch and list(size_of(item)[:2]) != size:
            yield batch
            batch = []
        batch.append(item)
        size = list(size_of(item)[:2])
        del item
        if (len(batch) + 1) * max(math.prod(size), SMALLEST) > PIXELS.get(device.type, 0):
            yield batch
            batch = []
    if batch:
        yield batch


def map_batches[Item, Result](
    function: Callable[[list[np.ndarray], list[Item]], Iterable[Result]],
    pairs: Iterable[tuple[np.ndarray, Item]],
    count: int,
    device: torch.device,
) -> Iterator[Result]:
    """The results in order. `function` gets images of one size with their items, on any thread."""
    cores = torch.get_num_threads()
    workers = max(min(cores, count), 1) if device.type == "cpu" else 1

    def is_large(batch: list[tuple[np.ndarray, Item]]) -> bool:
        return math.prod(batch[0][0].shape[:2]) > ALONE

    def run(batch: list[tuple[np.ndarray, Item]]) -> list[Result]:
        if torch.get_num_threads() != (threads := cores if is_large(batch) else cores // workers):
            torch.set_num_threads(threads)  # for this thread
        return list(function([image for image, _ in batch], [item for _, item in batch]))

    groups = batches(pairs, lambda pair: pair[0].shape, device)
    try:
        yield from chain.from_iterable(
            parallel_map(run, groups, is_large, workers) if workers > 1 else map(run, groups)
        )
    finally:
        torch.set_num_threads(cores)
