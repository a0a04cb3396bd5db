"""`evaluate`: a model's scores on a labelled set, and a few pictures of image, truth and prediction."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from c2a.data.packs import Pack
from c2a.data.palette import paint
from c2a.hashing import write_json
from c2a.inference.metrics import confusion, scores
from c2a.inference.segmenter import Segmenter
from c2a.job import Job
from c2a.models.file import MODEL_FILE
from c2a.progress import track

PICTURES = 3
PANEL = (280, 210)


def side_by_side(*pictures: Image.Image) -> Image.Image:
    panels = [ImageOps.contain(picture, PANEL).convert("RGB") for picture in pictures]
    sheet = Image.new("RGB", (len(panels) * (panels[0].width + 4) - 4, panels[0].height), "white")
    for position, panel in enumerate(panels):
        sheet.paste(panel, (position * (panels[0].width + 4), 0))
    return sheet


def run(job: Job, folder: Path) -> None:
    segmenter = Segmenter(job.parent("model") / MODEL_FILE)
    images, masks = Pack(job.parent("images")), Pack(job.parent("masks"))
    maps = Pack(job.parent("maps")) if "maps" in job.parents else None
    count = len(segmenter.classes)
    matrix, shown = np.zeros((count, count), np.int64), {}
    for name in track(masks.names, job.local["title"], len(masks.names)):
        cached = [torch.from_numpy(maps[name + view]) for view in segmenter.views] if maps else None
        predicted = segmenter.label(images[name], masks[name].shape, cached)
        matrix += confusion(masks[name], predicted, count)
        if len(shown) < PICTURES:
            file = f"sample{len(shown)}.jpg"
            painted = (paint(labels, segmenter.colours) for labels in (masks[name], predicted))
            side_by_side(Image.fromarray(images[name]), *painted).save(folder / file, quality=85)
            shown[file] = masks.notes["names"][name]
    details = {
        "classes": segmenter.classes,
        "colours": segmenter.colours,
        "confusion": matrix.tolist(),
        "images": len(masks.names),
        "pictures": shown,
    }
    write_json(folder / "scores.json", scores(matrix) | details)
