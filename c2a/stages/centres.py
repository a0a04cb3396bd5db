"""`centres`: a PCA, and FAISS's k-means. It stays free of torch, which crashes beside FAISS on macOS."""

from pathlib import Path

import faiss
import h5py
import numpy as np
import scipy.linalg
from safetensors.numpy import save

from c2a.errors import UserError
from c2a.job import Job

CELLS_AT_ONCE = 8192
# More cells than these cost time, and move the inertia by less than 1%.
CELLS_A_CHANNEL, CELLS_A_CLUSTER = 20, 2000


def principal_axes(cells: np.ndarray, mean: np.ndarray, count: int) -> np.ndarray:
    """As rows, the widest first. FAISS's PCA solves for every axis, which takes longer than all the rest."""
    blocks = (cells[start : start + CELLS_AT_ONCE] - mean for start in range(0, len(cells), CELLS_AT_ONCE))
    scatter = sum(block.T @ block for block in blocks)
    axes = scipy.linalg.eigh(scatter, subset_by_index=(len(mean) - count, len(mean) - 1))[1]
    return np.ascontiguousarray(axes.T[::-1])


def fit(
    cells: np.ndarray, clusters: int, dimensions: int, iterations: int, seed: int
) -> dict[str, np.ndarray]:
    """The PCA as a weight and a bias, and the centres in its space."""
    count, width = cells.shape
    dimensions = min(dimensions, width, count)
    if count < clusters:
        raise UserError(f"the target has only {count} cells. Lower centres.clusters, or add images.")
    cells = cells[:: max(count // max(CELLS_A_CHANNEL * width, CELLS_A_CLUSTER * clusters), 1)]
    mean = cells.mean(0, np.float64).astype(np.float32)
    weight = principal_axes(cells, mean, dimensions)
    bias = -weight @ mean
    kmeans = faiss.Kmeans(
        dimensions,
        clusters,
        niter=iterations,
        seed=seed,
        gpu=faiss.get_num_gpus() > 0,
        min_points_per_centroid=1,
        max_points_per_centroid=count,
    )
    kmeans.train(cells @ weight.T + bias)
    return {"weight": weight, "bias": bias, "centres": np.asarray(kmeans.centroids)}


def run(job: Job, folder: Path) -> None:
    with h5py.File(job.parent("features") / "features.h5") as file:
        cells = file["cells"][()]
    (folder / "centres.safetensors").write_bytes(save(fit(cells, **job.settings)))
