"""Which images to label: those that together show most of the kinds of patch in the collection."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

SAMPLED_CELLS = 20_000
KINDS = 200
Read = Callable[[str], np.ndarray]


def unit_cells(maps: np.ndarray) -> np.ndarray:
    return normalize(maps.reshape(-1, maps.shape[-1]).astype(np.float32), copy=False)


def find_kinds(read: Read, names: Sequence[str], seed: int) -> np.ndarray:
    chance = np.random.default_rng(seed)
    drawn, counts = np.unique(chance.integers(len(names), size=SAMPLED_CELLS), return_counts=True)
    sample = []
    for index, count in zip(drawn, counts, strict=True):
        maps = read(names[index])
        cells = maps.reshape(-1, maps.shape[-1])
        sample.append(unit_cells(cells[chance.permutation(len(cells))[:count]]))
    cells = np.concatenate(sample)
    kmeans = KMeans(min(KINDS, len(cells)), init="random", n_init=1, max_iter=15, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # plain images have few kinds
        return normalize(kmeans.fit(cells).cluster_centers_)


def choose(
    read: Read,
    names: Sequence[str],
    candidates: Sequence[str],
    count: int,
    seed: int,
    labelled: Sequence[str] = (),
    doubt: Read | None = None,
) -> list[str]:
    """Greedy coverage, best first. `doubt` gives a model's uncertainty at each cell of an image."""
    kinds = find_kinds(read, names, seed)
    shown, demand = {}, np.zeros(len(kinds))
    for name in names:
        nearest = (unit_cells(read(name)) @ kinds.T).argmax(1)
        shown[name] = np.bincount(nearest, minlength=len(kinds)) / len(nearest)
        demand += np.bincount(nearest, doubt(name).ravel() if doubt else None, len(kinds)) / len(nearest)
    return cover(shown, np.sqrt(demand), candidates, count, labelled)


def cover(
    shown: dict[str, np.ndarray],
    worth: np.ndarray,
    candidates: Sequence[str],
    count: int,
    labelled: Sequence[str],
) -> list[str]:
    """More of a kind that is covered already is worth less and less."""
    offers = np.stack([shown[name] for name in candidates])
    covered = sum((shown[name] for name in labelled), np.full(len(worth), 1 / KINDS))
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gains = np.log1p(offers / covered) @ worth
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = covered + offers[chosen[-1]]
    return [candidates[index] for index in chosen]
