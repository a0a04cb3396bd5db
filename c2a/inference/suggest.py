"""Which images to label: those that together cover most of the collection's clusters of patches."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

SAMPLED_PATCHES = 20_000
CLUSTERS = 200
Read = Callable[[str], np.ndarray]


def unit_vectors(maps: np.ndarray) -> np.ndarray:
    return normalize(maps.reshape(-1, maps.shape[-1]).astype(np.float32), copy=False)


def fit_clusters(read: Read, names: Sequence[str], seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    drawn, counts = np.unique(rng.integers(len(names), size=SAMPLED_PATCHES), return_counts=True)
    sample = []
    for index, count in zip(drawn.tolist(), counts, strict=True):
        maps = read(names[index])
        vectors = maps.reshape(-1, maps.shape[-1])
        sample.append(unit_vectors(vectors[rng.permutation(len(vectors))[:count]]))
    vectors = np.concatenate(sample)
    kmeans = KMeans(min(CLUSTERS, len(vectors)), init="random", n_init=1, max_iter=15, random_state=seed)
    # Plain images have fewer distinct patches than there are clusters.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return normalize(kmeans.fit(vectors).cluster_centers_)


def choose(
    read: Read,
    names: Sequence[str],
    candidates: Sequence[str],
    count: int,
    seed: int,
    labelled: Sequence[str] = (),
    uncertainty: Read | None = None,
) -> list[str]:
    """Greedy coverage, best first. `uncertainty` gives a model's uncertainty at each patch of an image."""
    clusters = fit_clusters(read, names, seed)
    histograms, demand = {}, np.zeros(len(clusters))
    for name in names:
        nearest = (unit_vectors(read(name)) @ clusters.T).argmax(1)
        histograms[name] = np.bincount(nearest, minlength=len(clusters)) / len(nearest)
        demand += np.bincount(
            nearest, uncertainty(name).ravel() if uncertainty else None, len(clusters)
        ) / len(nearest)
    return cover(histograms, np.sqrt(demand), candidates, count, labelled)


def cover(
    histograms: dict[str, np.ndarray],
    weights: np.ndarray,
    candidates: Sequence[str],
    count: int,
    labelled: Sequence[str],
) -> list[str]:
    """More of a cluster that is covered already is worth less and less."""
    candidate_histograms = np.stack([histograms[name] for name in candidates])
    covered = sum((histograms[name] for name in labelled), np.full(len(weights), 1 / CLUSTERS))
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gains = np.log1p(candidate_histograms / covered) @ weights
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        covered = covered + candidate_histograms[chosen[-1]]
    return [candidates[index] for index in chosen]
