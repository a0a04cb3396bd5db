"""`c2a predict`: masks and overlays for a folder of images."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from c2a.data.images import given_images, read_image, upright_shape
from c2a.data.parallel import parallel_map
from c2a.data.scale import is_mosaic
from c2a.errors import UserError, noting
from c2a.inference.outputs import WRITERS, Masks, Prediction
from c2a.inference.segmenter import Segmenter
from c2a.inference.signatures import may_replace
from c2a.progress import log, track

LARGE = 16_000_000  # pixels from which images are handled one at a time


def output_names(paths: list[str], root: Path) -> list[str]:
    """Relative names without extension, unless two images would then share one, even in another case."""
    names = [os.path.relpath(path, root) for path in paths]
    stems = [os.path.splitext(name)[0] for name in names]
    uses = Counter(each.lower() for each in (*stems, *names))
    return [stem if uses[stem.lower()] == 1 else name for stem, name in zip(stems, names, strict=True)]


def refuse_overwriting(writer: Masks, sources: dict[str, str]) -> None:
    inputs = set(map(os.path.realpath, sources.values()))
    files = {file: source for name, source in sources.items() for file in writer.files(name, source)}
    for file, source in files.items():
        if file.exists() and (os.path.realpath(file) in inputs or not may_replace(file, source)):
            raise UserError(f"{file} exists and is not an unedited prediction. Choose another --out.")


def is_large(path: str) -> bool:
    with suppress(UserError):  # reading it will say why
        return int(np.prod(upright_shape(path))) > LARGE
    return False


def predictions(
    segmenter: Segmenter, sources: dict[str, str], fit: bool, faults: list[str]
) -> Iterator[Prediction]:
    def read(path: str) -> np.ndarray | None:
        with noting(faults):
            return read_image(path)
        return None

    images, mosaics = track(parallel_map(read, sources.values(), is_large), "Predicting", len(sources)), 0
    for image, (name, source) in zip(images, sources.items(), strict=True):
        if image is not None:
            mosaics += not fit and is_mosaic(image.shape, segmenter.description.largest_side)
            yield Prediction(name, source, image, segmenter.predict(image, fit))
    if mosaics:
        log.info(
            f"Images much larger than the labelled ones were read at the same pixel scale ({mosaics})."
            " If they show the same kind of view in more pixels, add --fit."
        )


def predict_files(
    model: Path, images: Path, out: Path, kind: str = "masks", fit: bool = False
) -> tuple[int, list[str]]:
    """How many masks were written, and what was wrong with the other images."""
    paths = given_images(images, skip=[out / name for name in ("masks", "overlays", "labelme")])
    sources = dict(zip(output_names(paths, images if images.is_dir() else images.parent), paths, strict=True))
    segmenter, faults, count = Segmenter(model), list[str](), 0
    writer = WRITERS[kind](out, segmenter.classes, segmenter.colours)
    refuse_overwriting(writer, sources)
    predicted = predictions(segmenter, sources, fit, faults)
    for written in parallel_map(writer.write, predicted, lambda each: each.labels.size > LARGE):
        writer.collect(written)
        count += 1
    writer.close()
    return count, sorted(faults)
