"""`centres`: FAISS's PCA and k-means. It stays free of torch, which crashes beside FAISS on macOS."""

from pathlib import Path

import faiss
import h5py
import numpy as np
from safetensors.numpy import save

from c2a.errors import UserError
from c2a.stages.specs import CentresConfig, CentresInputs, Runtime

# More vectors than these cost time, and move the inertia by less than 1%.
VECTORS_PER_CHANNEL, VECTORS_PER_CLUSTER = 20, 2000


def fit(
    vectors: np.ndarray, clusters: int, dimensions: int, iterations: int, seed: int
) -> dict[str, np.ndarray]:
    """The PCA as a weight and a bias, and the centres in its space."""
    count, width = vectors.shape
    dimensions = min(dimensions, width, count)
    if count < clusters:
        raise UserError(f"the target has only {count} patches. Lower centres.clusters, or add images.")
    vectors = vectors[:: max(count // max(VECTORS_PER_CHANNEL * width, VECTORS_PER_CLUSTER * clusters), 1)]
    mean, pca = vectors.mean(0, np.float64).astype(np.float32), faiss.PCAMatrix(width, dimensions)
    pca.train(vectors - mean)  # FAISS sums the covariance in float32, where a large mean would swamp it
    weight = faiss.vector_to_array(pca.A).reshape(dimensions, width)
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
    kmeans.train(vectors @ weight.T + bias)
    return {"weight": weight, "bias": bias, "centres": np.asarray(kmeans.centroids)}


def run(config: CentresConfig, inputs: CentresInputs, runtime: Runtime, out: Path) -> None:
    with h5py.File(inputs.features / "features.h5") as file:
        (vectors,) = (each[()] for each in file.values())
    settings = config.centres
    fitted = fit(vectors, settings.clusters, settings.dimensions, settings.iterations, config.seed)
    (out / "centres.safetensors").write_bytes(save(fitted))
