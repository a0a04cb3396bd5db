"""Predictions as a folder that labelme opens: each image, and its polygons beside it."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from c2a.data.files import SIGNATURE, printable
from c2a.data.signatures import DRAFT_FLAGS
from c2a.hashing import digest, file_digest
from c2a.inference.outputs import Masks, Prediction, Source, unfinished

SMALLEST_SHAPE = 1e-4  # of the image: nobody wants to correct specks one by one


def outlines(labels: np.ndarray, classes: list[str]) -> list[dict[str, Any]]:
    """Polygons, the largest first: a region's holes are then covered by what lies in them."""
    import cv2  # slow to import, and seldom needed

    found = []
    for index, name in enumerate(classes):
        contours, nesting = cv2.findContours(
            (labels == index).view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE
        )
        for contour, (*_, parent) in zip(contours, nesting[0] if contours else [], strict=True):
            area, points = cv2.contourArea(contour), cv2.approxPolyDP(contour, 0.7, closed=True)[:, 0]
            if parent < 0 and len(points) > 2 and area >= SMALLEST_SHAPE * min(labels.size, 10**6):
                found.append((-area, name, points.tolist()))
    return [
        {"label": name, "points": points, "group_id": None, "shape_type": "polygon", "flags": {}}
        for _, name, points in sorted(found)
    ]


class Labelme(Masks):
    def files(self, source: Source) -> list[Path]:
        name = printable(source.name).replace("\\", "_")  # labelme takes a backslash for a folder
        extensions = (".json", os.path.splitext(source.path)[1])
        return [*super().files(source), *(self.out / "labelme" / (name + each) for each in extensions)]

    def may_replace(self, file: Path, source: Source) -> bool:
        if file == self.files(source)[-1]:
            return file_digest(file) == file_digest(source.path)
        return super().may_replace(file, source)

    def write(self, prediction: Prediction) -> None:
        super().write(prediction)
        *_, file, copy = self.files(prediction.source)
        shapes, (height, width) = outlines(prediction.labels, self.classes), prediction.labels.shape
        document = {
            "version": "5.5.0",
            "flags": DRAFT_FLAGS,
            "shapes": shapes,
            "imagePath": copy.name,
            "imageData": None,
            "imageHeight": height,
            "imageWidth": width,
            SIGNATURE: digest(shapes),
        }
        unfinished(file).write_text(json.dumps(document), "utf-8")
        shutil.copyfile(prediction.source.path, unfinished(copy))
        for each in (copy, file):
            unfinished(each).replace(each)
