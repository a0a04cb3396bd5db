"""`evaluate`: a model's scores on a labelled set, and pictures of its best and worst predictions."""

from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from statistics import fmean
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from c2a.data.batches import ALONE, map_batches
from c2a.data.packs import Pack
from c2a.data.parallel import parallel_map
from c2a.data.scale import is_mosaic, resize
from c2a.hashing import write_json
from c2a.inference.metrics import confusion, interval, overlaps, scores
from c2a.inference.pictures import comparison, side_by_side
from c2a.inference.segmenter import Segmenter
from c2a.methods.diagnostics import Diagnostics
from c2a.models.file import MODEL_FILE
from c2a.progress import track
from c2a.stages.specs import EvaluateConfig, EvaluateInputs, Runtime

PICTURES = 2  # of each kind
Predicted = tuple[str, np.ndarray, list[torch.Tensor] | None]  # an image's name, mask and maps


class Scored(NamedTuple):
    iou: float
    name: str
    predicted: np.ndarray
    maps: list[torch.Tensor] | None


class Evaluation:
    def __init__(self, config: EvaluateConfig, inputs: EvaluateInputs) -> None:
        self.segmenter = Segmenter.load(
            inputs.model / MODEL_FILE, predict=config.predict, colours=config.colours
        )
        self.images, self.masks = Pack(inputs.images), Pack(inputs.masks)
        self.cached = Pack(inputs.maps) if inputs.maps else None
        self.diagnostics: Diagnostics | None = None
        if config.diagnostics:
            self.diagnostics = resolve_name(config.diagnostics)(self.segmenter, inputs.model)

    def predictions(self) -> Iterator[Predicted]:
        names = self.masks.names
        images = parallel_map(lambda name: (self.images[name], name), names, self.is_large)
        return map_batches(self.predict, images, len(names), self.segmenter.mapper.device)

    def is_large(self, name: str) -> bool:
        return self.masks.lazy(name).size > ALONE

    def predict(self, images: list[np.ndarray], names: list[str]) -> Iterator[Predicted]:
        segmenter, cached = self.segmenter, self.cached
        # A mosaic is read at another scale than the cached maps'.
        if (
            cached
            and names[0] in cached.file
            and not is_mosaic(images[0].shape, segmenter.description.largest_side)
        ):
            batch: list[list[torch.Tensor] | None] = [
                [torch.from_numpy(cached[name + view]) for view in segmenter.views] for name in names
            ]
        else:
            batch = segmenter.batch_maps(images)
        for image, name, maps in zip(images, names, batch, strict=True):
            yield name, segmenter.predict_rgb(image, maps=maps), maps

    def foreground_iou(self, ious: list[float | None]) -> float | None:
        """Without the background, or an empty mask of an empty image would be the best prediction."""
        known = [
            iou for index, iou in enumerate(ious) if iou is not None and index != self.segmenter.background
        ]
        return fmean(known) if known else None

    def picture(self, scored: Scored) -> Image.Image:
        segmenter, truth = self.segmenter, self.masks[scored.name]
        panels = comparison(
            self.images[scored.name], truth, scored.predicted, segmenter.colours, segmenter.background
        )
        if self.diagnostics and scored.maps:
            small = resize(truth, panels[0].size[::-1])
            panels.append(self.diagnostics.picture(panels[0], scored.maps[0], small))
        return side_by_side(panels)


def run(config: EvaluateConfig, inputs: EvaluateInputs, runtime: Runtime, out: Path) -> None:
    evaluation = Evaluation(config, inputs)
    segmenter, masks, diagnostics = evaluation.segmenter, evaluation.masks, evaluation.diagnostics
    count, names = len(segmenter.classes), masks.notes["names"]
    matrix, per_image, rows, extremes = np.zeros((count, count), np.int64), [], [], list[Scored]()
    for name, predicted, maps in track(evaluation.predictions(), runtime.title, len(masks.names)):
        truth = masks[name]
        own = confusion(truth, predicted, count)
        matrix += own
        per_image.append(overlaps(own))
        ious = scores(own)["iou"]
        iou = evaluation.foreground_iou(ious)
        rows.append({"name": names[name], "iou": iou, "classes": [each and round(each, 2) for each in ious]})
        if iou is not None:
            extremes = sorted([*extremes, Scored(iou, name, predicted, maps)], key=lambda each: -each.iou)
            del extremes[PICTURES:-PICTURES]
        if diagnostics and maps:
            diagnostics.update(maps[0], truth)
    shown = []
    for position, each in enumerate(extremes):
        file = f"sample{position}.jpg"
        evaluation.picture(each).save(out / file, quality=80, subsampling=0)
        shown.append({"file": file, "name": names[each.name], "iou": each.iou})
    details = {
        "classes": segmenter.classes,
        "colours": segmenter.colours,
        "background": segmenter.background,
        "confusion": matrix.tolist(),
        "interval": interval(per_image),
        "images": len(masks.names),
        "per_image": rows,
        "pictures": shown,
        "caption": diagnostics.caption if diagnostics else None,
    }
    write_json(out / "scores.json", scores(matrix) | details | (diagnostics.compute() if diagnostics else {}))
