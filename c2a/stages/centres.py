"""`centres`: PCA and k-means with FAISS. It stays free of torch, since the two crash together on macOS."""

from pathlib import Path

import faiss
import h5py
import numpy as np
from safetensors.numpy import save

from c2a.errors import UserError
from c2a.job import Job


def fit(
    cells: np.ndarray, clusters: int, dimensions: int, iterations: int, seed: int
) -> dict[str, np.ndarray]:
    """The PCA as a weight and a bias, and the centres in its space."""
    count, width = cells.shape
    dimensions = min(dimensions, width, count)
    if count < clusters:
        raise UserError(f"the target has only {count} cells. Lower centres.clusters, or add images.")
    pca = faiss.PCAMatrix(width, dimensions)
    pca.train(cells)
    kmeans = faiss.Kmeans(
        dimensions,
        clusters,
        niter=iterations,
        seed=seed,
        gpu=faiss.get_num_gpus() > 0,
        min_points_per_centroid=1,
        max_points_per_centroid=count,
    )
    kmeans.train(pca.apply(cells))
    weight = faiss.vector_to_array(pca.A).reshape(dimensions, width)
    return {"weight": weight, "bias": faiss.vector_to_array(pca.b), "centres": np.asarray(kmeans.centroids)}


def run(job: Job, folder: Path) -> None:
    with h5py.File(job.parent("features") / "features.h5") as file:
        cells = file["cells"][()]
    (folder / "centres.safetensors").write_bytes(save(fit(cells, **job.settings)))
