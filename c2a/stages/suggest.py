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
from c2a.data.files import given_images, place_digest
from c2a.data.images import read_image, slices
from c2a.data.intensity import Intensity
from c2a.data.parallel import parallel_map
from c2a.data.records import intensity_of
from c2a.data.scale import rescale
from c2a.errors import UserError
from c2a.hashing import digest, file_digest
from c2a.inference.maps import Mapper
from c2a.inference.segmenter import Segmenter
from c2a.inference.suggest import choose
from c2a.job import SUGGESTED
from c2a.models.encoders import build_encoder
from c2a.progress import log, track
from c2a.stages.specs import EmbedConfig
from c2a.stages.stored_maps import StoredMaps


def suggest_files(images: Path, count: int, model: Path | None, seed: int) -> list[str]:
    segmenter = Segmenter.load(model) if model else None
    encoding = segmenter.description.model.part(Encoding) if segmenter else Encoding()
    known = segmenter.intensity if segmenter else None
    found = [place for path in given_images(images) for place in slices(path, known and known.bands)]
    intensity = known or intensity_of(found)
    paths = dict(zip(parallel_map(place_digest, found[::-1]), found[::-1], strict=True))  # copies count once
    labelled = [name for name in segmenter.description.labelled if name in paths] if segmenter else []
    if count > len(paths) - len(labelled):
        kind = "different images that the model has no labels for" if model else "different images"
        raise UserError(f"{images} holds {len(paths) - len(labelled)} {kind}. Lower --count.")
    if model and segmenter and not segmenter.description.model.frozen:  # its maps are this model's alone
        encoding = encoding.model_copy(update={"weights": file_digest(model)})
    cache = open_cache(segmenter, encoding, intensity)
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


def open_cache(segmenter: Segmenter | None, model: Encoding, intensity: Intensity) -> StoredMaps:
    precision = segmenter.description.precision if segmenter else "auto"
    config = EmbedConfig(model=model, precision=precision, intensity=intensity)
    return StoredMaps(
        config,
        lambda: segmenter.mapper if segmenter else Mapper(build_encoder(model, frozen=True), precision),
    )


def embed_missing(cache: StoredMaps, paths: dict[str, str], home: Path) -> None:
    config = cache.config

    def read(name: str) -> tuple[str, np.ndarray | None]:
        try:
            return name, rescale(read_image(paths[name], config.intensity), config.model.short_side)
        except UserError as error:
            log.warning(f"Passed over: {error}")
            return name, None

    if missing := sorted(paths.keys() - cache.known.keys()):
        images = ((image, name) for name, image in parallel_map(read, missing) if image is not None)
        maps = track(cache.mapper.named(images, len(missing)), "Looking at the images", len(missing))
        folder = home / digest([cache.marker, missing])
        cache.write(folder, maps)
        cache.include(folder)


def uncertainty(segmenter: Segmenter, read: Callable[[str], np.ndarray], name: str) -> np.ndarray:
    maps = torch.from_numpy(read(name))
    weights = 1 - segmenter.coarse_probabilities(maps).amax(1, keepdim=True)
    return F.adaptive_avg_pool2d(weights, (maps.shape[0], maps.shape[1])).cpu().numpy()
