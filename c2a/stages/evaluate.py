"""`evaluate`: a model's scores on a labelled set, and pictures of its best and worst predictions."""

from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps

from c2a.data.packs import Pack
from c2a.data.palette import paint
from c2a.data.scale import is_mosaic, rescale, resize
from c2a.hashing import write_json
from c2a.inference.metrics import confusion, interval, overlaps, scores
from c2a.inference.segmenter import Segmenter
from c2a.methods.diagnostics import Diagnostics
from c2a.models.file import MODEL_FILE
from c2a.progress import track
from c2a.stages.specs import EvaluateConfig, EvaluateInputs, Runtime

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
    image: np.ndarray  # at training scale
    predicted: np.ndarray  # likewise
    maps: list[torch.Tensor] | None


class Evaluation:
    def __init__(self, config: EvaluateConfig, inputs: EvaluateInputs) -> None:
        self.segmenter = Segmenter(inputs.model / MODEL_FILE, predict=config.predict, colours=config.colours)
        self.images, self.masks = Pack(inputs.images), Pack(inputs.masks)
        self.cached = Pack(inputs.maps) if inputs.maps else None
        self.diagnostics: Diagnostics | None = None
        if config.diagnostics:
            self.diagnostics = resolve_name(config.diagnostics)(self.segmenter, inputs.model)

    def predict(self, name: str) -> tuple[np.ndarray, np.ndarray, list[torch.Tensor] | None]:
        """The mask, the image at training scale, and its views' maps unless it is read in tiles."""
        segmenter, original = self.segmenter, self.images[name]
        image = rescale(original, segmenter.description.model.short_side)
        is_tiled = segmenter.mapper.tiling.cuts(image.shape)
        if is_tiled or is_mosaic(original.shape, segmenter.description.largest_side):
            return segmenter.predict(original), image, None
        if self.cached:
            maps = [torch.from_numpy(self.cached[name + view]) for view in segmenter.views]
        else:
            maps = segmenter.maps(image)
        return segmenter.label(image, original.shape[:2], maps), image, maps

    def picture(self, scored: Scored) -> Image.Image:
        truth = resize(self.masks[scored.name], scored.image.shape[:2])
        panels = [Image.fromarray(scored.image)]
        panels += [paint(each, self.segmenter.colours) for each in (truth, scored.predicted)]
        if self.diagnostics and scored.maps:
            panels.append(self.diagnostics.picture(panels[0], scored.maps[0], truth))
        return side_by_side(panels)


def run(config: EvaluateConfig, inputs: EvaluateInputs, runtime: Runtime, out: Path) -> None:
    evaluation = Evaluation(config, inputs)
    segmenter, masks, diagnostics = evaluation.segmenter, evaluation.masks, evaluation.diagnostics
    count = len(segmenter.classes)
    matrix, per_image, extremes = np.zeros((count, count), np.int64), [], list[Scored]()
    for name in track(masks.names, runtime.title, len(masks.names)):
        truth, (predicted, image, maps) = masks[name], evaluation.predict(name)
        own = confusion(truth, predicted, count)
        matrix += own
        per_image.append(overlaps(own))
        if own.any():
            small = resize(predicted, image.shape[:2])
            extremes.append(Scored(scores(own)["pixel_accuracy"], name, image, small, maps))
            extremes.sort(key=lambda each: -each.accuracy)
            del extremes[PICTURES:-PICTURES]
        if diagnostics and maps:
            diagnostics.update(maps[0], truth)
    shown = []
    for position, each in enumerate(extremes):
        file = f"sample{position}.jpg"
        evaluation.picture(each).save(out / file, quality=85)
        shown.append({"file": file, "name": masks.notes["names"][each.name], "right": each.accuracy})
    details = {
        "classes": segmenter.classes,
        "colours": segmenter.colours,
        "confusion": matrix.tolist(),
        "interval": interval(per_image),
        "images": len(masks.names),
        "pictures": shown,
        "caption": diagnostics.caption if diagnostics else None,
    }
    write_json(out / "scores.json", scores(matrix) | details | (diagnostics.compute() if diagnostics else {}))
