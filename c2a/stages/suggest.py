"""`c2a suggest`: the choice of `pick: suggest`, for a folder of images."""

import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from c2a.config.sections import Encoding
from c2a.data.images import given_images, read_image
from c2a.data.parallel import parallel_map
from c2a.data.scale import rescale
from c2a.errors import UserError
from c2a.hashing import digest, file_digest
from c2a.inference.segmenter import Segmenter
from c2a.inference.suggest import choose
from c2a.job import SUGGESTED
from c2a.progress import log, track
from c2a.stages.stored_maps import StoredMaps


def suggest_files(images: Path, count: int, model: Path | None, seed: int) -> list[str]:
    found = given_images(images)
    paths = dict(zip(parallel_map(file_digest, found[::-1]), found[::-1], strict=True))  # copies count once
    segmenter = Segmenter(model) if model else None
    labelled = [name for name in segmenter.description.labelled if name in paths] if segmenter else []
    if count > len(paths) - len(labelled):
        kind = "different images that the model has no labels for" if model else "different images"
        raise UserError(f"{images} holds {len(paths) - len(labelled)} {kind}. Lower --count.")
    cache = open_cache(segmenter)
    # In a project, the pipeline finds these maps later.
    with nullcontext(SUGGESTED) if Path("params.yaml").exists() else tempfile.TemporaryDirectory() as home:
        embed_missing(cache, paths, Path(home))
        names = sorted(paths.keys() & cache.known.keys())
        candidates = sorted(set(names).difference(labelled))
        if not candidates:
            raise UserError(f"no new image in {images} can be read.")

        def read(name: str) -> np.ndarray:
            return cache.known[name][name]

        weights = partial(uncertainty, segmenter, read) if segmenter else None
        chosen = choose(read, names, candidates, count, seed, sorted(set(labelled) & set(names)), weights)
    return [paths[name] for name in chosen]


def open_cache(segmenter: Segmenter | None) -> StoredMaps:
    if not segmenter:
        return StoredMaps(Encoding().model_dump(mode="json"), "auto")
    model = segmenter.description.model
    encoding = model.model_dump(mode="json", include=set(Encoding.model_fields))
    if not model.frozen:  # its maps are this model's alone
        encoding["trained"] = file_digest(segmenter.path)
    return StoredMaps(encoding, segmenter.description.precision, mapper=segmenter.mapper)


def embed_missing(cache: StoredMaps, paths: dict[str, str], home: Path) -> None:
    def read(name: str) -> tuple[str, np.ndarray | None]:
        try:
            return name, rescale(read_image(paths[name]), cache.model.short_side)
        except UserError as error:
            log.warning(f"Passed over: {error}")
            return name, None

    if missing := sorted(paths.keys() - cache.known.keys()):
        images = track(parallel_map(read, missing), "Looking at the images", len(missing))
        maps = ((name, cache.get(name, image.view)) for name, image in images if image is not None)
        folder = home / digest([cache.marker, missing])
        cache.write(folder, maps)
        cache.include(folder)


def uncertainty(segmenter: Segmenter, read: Callable[[str], np.ndarray], name: str) -> np.ndarray:
    maps = torch.from_numpy(read(name))
    weights = 1 - segmenter.probabilities(maps).amax(1, keepdim=True)
    return F.adaptive_avg_pool2d(weights, (maps.shape[0], maps.shape[1])).cpu().numpy()
