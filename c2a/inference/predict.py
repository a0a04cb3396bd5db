"""`c2a predict`: masks, overlays and measurements for a folder of images."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from torch import Tensor

from c2a.config.sections import Precision
from c2a.data.batches import map_batches
from c2a.data.channels import channel_places, is_one_channel, read_channels
from c2a.data.files import given_images
from c2a.data.images import read_values, readable_slices, render, upright_shape
from c2a.data.palette import paint
from c2a.data.parallel import parallel_map
from c2a.data.scale import is_mosaic
from c2a.errors import UserError, noting
from c2a.inference.measurements import Measurements, Row, measure
from c2a.inference.outputs import Masks, Prediction, Source
from c2a.inference.pages import WriteRows, paged_file
from c2a.inference.segmenter import Segmenter
from c2a.inference.to_labelme import Labelme
from c2a.inference.to_voc import Voc
from c2a.progress import log, track

LARGE = 16_000_000  # pixels from which images are handled one at a time
WRITERS = {"masks": Masks, "labelme": Labelme, "voc": Voc}


def output_names(paths: list[str], root: Path) -> list[str]:
    """Relative names without extension, unless two images would then share one, even in another case."""
    names = [os.path.relpath(path, root) for path in paths]
    stems = [os.path.splitext(name)[0] for name in names]
    uses = Counter(each.lower() for each in (*stems, *names))
    return [stem if uses[stem.lower()] == 1 else name for stem, name in zip(stems, names, strict=True)]


def is_large(source: Source) -> bool:
    with suppress(UserError):  # reading it will say why
        return int(np.prod(upright_shape(source.path))) > LARGE
    return False


class Predictor:
    def __init__(
        self, segmenter: Segmenter, images: Path, writer: Masks, fit: bool, probabilities: bool
    ) -> None:
        self.segmenter, self.writer, self.fit, self.probabilities = segmenter, writer, fit, probabilities
        self.root = images if images.is_dir() else images.parent
        self.faults: list[str] = []
        self.mosaics = 0
        paths = given_images(
            images, skip=[writer.out / name for name in ("masks", "overlays", "labelme", "probabilities")]
        )
        bands = segmenter.intensity.bands
        self.joined = {path for path in paths if bands and channel_places(path)[1:] and is_one_channel(path)}
        later = {each for path in self.joined for each in channel_places(path)[1:]}
        paths = [path for path in paths if path not in later]
        self.sources = [
            Source(name, path, readable_slices(path, bool(bands) and path not in self.joined))
            for name, path in zip(output_names(paths, self.root), paths, strict=True)
        ]

    def probability_files(self, source: Source) -> list[Path]:
        return [self.writer.out / "probabilities" / f"{source.name}.tif"] * self.probabilities

    def refuse_overwriting(self) -> None:
        inputs = {os.path.realpath(source.path) for source in self.sources}
        files = {
            file: each
            for each in self.sources
            for file in self.writer.files(each) + self.probability_files(each)
        }
        for file, source in files.items():
            if file.exists() and (
                os.path.realpath(file) in inputs or not self.writer.may_replace(file, source)
            ):
                raise edited(file)

    def read(self, source: Source, place: str) -> np.ndarray:
        values = read_channels(place) if source.path in self.joined else read_values(place)
        return render(values, self.segmenter.intensity, place)

    def open_probabilities(
        self, files: ExitStack, source: Source, height: int, width: int
    ) -> WriteRows | None:
        classes, depth = self.segmenter.classes, len(source.places)
        axes = {**({"Z": depth} if source.is_stack else {}), "C": len(classes), "Y": height, "X": width}
        for path in self.probability_files(source):
            return files.enter_context(paged_file(path, axes, np.float32, classes * depth))
        return None

    def label(
        self,
        image: np.ndarray,
        write: WriteRows | None,
        slice_index: int = 0,
        maps: list[Tensor] | None = None,
    ) -> np.ndarray:
        """`write` takes the probabilities, which never lie in memory whole."""
        if not self.fit and is_mosaic(image.shape, self.segmenter.description.largest_side):
            self.mosaics += 1
        if not write:
            return self.segmenter.predict_rgb(image, self.fit, maps)
        labels, top = np.empty(image.shape[:2], np.uint8), 0
        for band in self.segmenter.probability_bands(image, self.fit, maps):
            for page, rows in enumerate(band, slice_index * len(band)):
                write(page, top, rows)
            labels[top : top + band.shape[1]] = band.argmax(0)
            top += band.shape[1]
        return labels

    def measure(self, place: str, labels: np.ndarray) -> list[Row]:
        return measure(os.path.relpath(place, self.root), labels, self.segmenter.classes)

    def predictions(self, sources: list[Source]) -> Iterator[Prediction]:
        def read(source: Source) -> np.ndarray | None:
            with noting(self.faults):
                return self.read(source, source.path)
            return None

        images = parallel_map(read, sources, is_large)
        readable = ((image, each) for image, each in zip(images, sources, strict=True) if image is not None)
        predicted = map_batches(self.predict, readable, len(sources), self.segmenter.mapper.device)
        return track(predicted, "Predicting", len(sources))

    def predict(self, images: list[np.ndarray], sources: list[Source]) -> Iterator[Prediction]:
        for image, source, maps in zip(
            images, sources, self.segmenter.batch_maps(images, self.fit), strict=True
        ):
            with ExitStack() as files:
                labels = self.label(
                    image, self.open_probabilities(files, source, *image.shape[:2]), maps=maps
                )
            yield Prediction(source, image, labels)

    def write(self, prediction: Prediction) -> list[Row]:
        self.writer.write(prediction)
        return self.measure(prediction.source.path, prediction.labels)

    def write_stack(self, source: Source) -> list[Row]:
        (height, width), (mask_file, overlay_file) = upright_shape(source.path), self.writer.files(source)
        axes, rows = {"Z": len(source.places), "Y": height, "X": width}, []
        palette = paint(np.zeros((1, 1), np.uint8), self.segmenter.colours).getpalette()
        with ExitStack() as files:
            write_mask = files.enter_context(paged_file(mask_file, axes, np.uint8, palette=palette))
            write_overlay = files.enter_context(paged_file(overlay_file, axes | {"S": 3}, np.uint8))
            write_probabilities = self.open_probabilities(files, source, height, width)
            for index, place in enumerate(
                track(source.places, f"Predicting {source.name}", len(source.places))
            ):
                image = self.read(source, place)
                labels = self.label(image, write_probabilities, index)
                write_mask(index, 0, labels)
                write_overlay(index, 0, np.asarray(self.writer.overlay(image, labels)))
                rows += self.measure(place, labels)
        return rows

    def run(self) -> list[list[Row]]:
        """The measurements of each file that could be read."""
        predicted = self.predictions([source for source in self.sources if not source.is_stack])
        measured = list(parallel_map(self.write, predicted, lambda each: each.labels.size > LARGE))
        self.writer.close()
        for source in filter(lambda source: source.is_stack, self.sources):
            with noting(self.faults):
                measured.append(self.write_stack(source))
        if self.mosaics:
            log.info(
                "Images much larger than the labelled ones were read at the same pixel scale"
                f" ({self.mosaics}). If they show the same kind of view in more pixels, add --fit."
            )
        return measured


def edited(file: Path) -> UserError:
    return UserError(f"{file} exists and is not an unedited prediction. Choose another --out.")


def predict_files(
    model: Path,
    images: Path,
    out: Path,
    kind: str = "masks",
    fit: bool = False,
    probabilities: bool = False,
    precision: Precision | None = None,
) -> tuple[int, list[str]]:
    """How many masks were written, and what was wrong with the other images."""
    segmenter, measurements = Segmenter.load(model, precision), Measurements(out)
    writer = WRITERS[kind](out, segmenter.classes, segmenter.colours, segmenter.background)
    predictor = Predictor(segmenter, images, writer, fit, probabilities)
    for source in predictor.sources:
        if kind != "masks" and (source.is_stack or source.path in predictor.joined):
            raise UserError(
                f"{source.path} has slices or channel files, which --format {kind} cannot hold."
                " Leave --format out, and correct the masks in Fiji or napari."
            )
    predictor.refuse_overwriting()
    if not measurements.may_replace():
        raise edited(measurements.path)
    if measured := predictor.run():
        measurements.write([row for rows in measured for row in rows])
    return len(measured), sorted(predictor.faults)
