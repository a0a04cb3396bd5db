"""`evaluate`: a model's scores on a labelled set, and pictures of its best and worst predictions."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps

from c2a.data.formats.base import Format, Sample
from c2a.data.packs import Pack
from c2a.data.palette import distinct_colour, paint
from c2a.data.scale import is_mosaic, resize
from c2a.hashing import write_json
from c2a.inference.metrics import confusion, interval, overlaps, scores
from c2a.inference.segmenter import Segmenter
from c2a.job import Job, frozen_job
from c2a.methods.diagnostics import Clusters, pixadv_map
from c2a.models.file import ARTIFACTS_FILE, MODEL_FILE
from c2a.progress import track
from c2a.stages.originals import originals

PICTURES = 2  # of each kind
PANEL = (260, 195)


def side_by_side(pictures: list[Image.Image]) -> Image.Image:
    panels = [ImageOps.contain(picture, PANEL).convert("RGB") for picture in pictures]
    sheet = Image.new("RGB", (len(panels) * (panels[0].width + 4) - 4, panels[0].height), "white")
    for position, panel in enumerate(panels):
        sheet.paste(panel, (position * (panels[0].width + 4), 0))
    return sheet


class Scored(NamedTuple):
    accuracy: float
    name: str
    predicted: np.ndarray  # at training scale
    maps: list[torch.Tensor] | None


class Evaluation:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.segmenter = Segmenter(job.parent("model") / MODEL_FILE)
        self.images, self.masks = Pack(job.parent("images")), Pack(job.parent("masks"))
        self.cached = Pack(job.parent("maps")) if "maps" in job.parents else None
        artifacts = job.parent("model") / ARTIFACTS_FILE
        self.clusters = Clusters(artifacts) if artifacts.exists() else None

    @cached_property
    def originals(self) -> tuple[Format, dict[str, Sample]]:
        return originals(frozen_job(self.job.parents["images"]))

    def maps(self, name: str) -> list[torch.Tensor] | None:
        """Nothing for an image that `predict` would read in tiles, or at another scale than the pack's."""
        segmenter = self.segmenter
        is_tiled = segmenter.mapper.tiling.cuts(self.images.lazy(name).shape)
        if is_tiled or is_mosaic(self.masks.lazy(name).shape, segmenter.description.largest_side):
            return None
        if self.cached:
            return [torch.from_numpy(self.cached[name + view]) for view in self.segmenter.views]
        return self.segmenter.maps(self.images[name])

    def predict(self, name: str, maps: list[torch.Tensor] | None) -> np.ndarray:
        if maps:
            return self.segmenter.label(self.images[name], self.masks.lazy(name).shape, maps)
        dataset, samples = self.originals
        return self.segmenter.predict(dataset.image(samples[name]))

    def picture(self, scored: Scored) -> Image.Image:
        image, maps, predicted = self.images[scored.name], scored.maps, scored.predicted
        truth = resize(self.masks[scored.name], image.shape[:2])
        panels = [
            Image.fromarray(image),
            *(paint(each, self.segmenter.colours) for each in (truth, predicted)),
        ]
        if self.clusters and maps:
            assigned = self.clusters.assign(self.segmenter.features(maps[0]), truth.shape).astype(np.uint8)
            coloured = paint(assigned, [distinct_colour(index) for index in range(256)]).convert("RGB")
            panels.append(Image.blend(panels[0], coloured, 0.6))
        if self.job.settings["pixadv"] and maps:
            weights = Image.fromarray(pixadv_map(self.segmenter.probabilities(maps[0]), truth))
            panels.append(ImageOps.colorize(weights, "#1B2A80", "#B00020", "#F5E663"))
        return side_by_side(panels)


def run(job: Job, folder: Path) -> None:
    evaluation = Evaluation(job)
    segmenter, masks, clusters = evaluation.segmenter, evaluation.masks, evaluation.clusters
    count = len(segmenter.classes)
    matrix, per_image, extremes = np.zeros((count, count), np.int64), [], list[Scored]()
    contingency = np.zeros((count, clusters.count if clusters else 0), np.int64)
    for name in track(masks.names, job.local["title"], len(masks.names)):
        maps, truth = evaluation.maps(name), masks[name]
        predicted = evaluation.predict(name, maps)
        own = confusion(truth, predicted, count)
        matrix += own
        per_image.append(overlaps(own))
        if own.any():
            small = resize(predicted, evaluation.images[name].shape[:2])
            extremes.append(Scored(scores(own)["pixel_accuracy"], name, small, maps))
            extremes.sort(key=lambda each: -each.accuracy)
            del extremes[PICTURES:-PICTURES]
        if clusters and maps:
            features = segmenter.features(maps[0])
            cells = features.shape[-2:]
            contingency += confusion(
                resize(truth, cells), clusters.assign(features, cells), count, clusters.count
            )
    shown = []
    for position, each in enumerate(extremes):
        file = f"sample{position}.jpg"
        evaluation.picture(each).save(folder / file, quality=85)
        shown.append({"file": file, "name": masks.notes["names"][each.name], "right": each.accuracy})
    details = {
        "classes": segmenter.classes,
        "colours": segmenter.colours,
        "confusion": matrix.tolist(),
        "clusters": contingency.tolist() if contingency.any() else None,
        "interval": interval(per_image),
        "images": len(masks.names),
        "pictures": shown,
        "pixadv": job.settings["pixadv"],
    }
    write_json(folder / "scores.json", scores(matrix) | details)
