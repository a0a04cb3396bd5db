"""The files that `c2a predict` writes."""

import io
import json
import os
import shutil
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageColor, PngImagePlugin

from c2a.data.palette import distinct_colour, paint
from c2a.hashing import digest
from c2a.inference.signatures import SIGNATURE, archive_signature, signature

SMALLEST_SHAPE = 1e-4  # of the image: nobody wants to correct specks one by one


class Prediction(NamedTuple):
    name: str
    source: str
    image: np.ndarray
    labels: np.ndarray


def draft_of(file: Path) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    return file.with_name(f".{file.name}")


class Masks:
    """A palette mask and an overlay for each image."""

    def __init__(self, out: Path, classes: list[str], colours: list[str]) -> None:
        self.out, self.classes, self.colours = out, classes, colours

    def files(self, name: str, source: str) -> list[Path]:
        return [self.out / "masks" / f"{name}.png", self.out / "overlays" / f"{name}.jpg"]

    def write(self, prediction: Prediction) -> Any:
        """Runs on several threads. What it returns goes to `collect`, on one."""
        mask_file, overlay_file, *_ = self.files(prediction.name, prediction.source)
        mask, notes = paint(prediction.labels, self.colours), PngImagePlugin.PngInfo()
        notes.add_text("Comment", signature(prediction.labels))
        mask.save(draft_of(mask_file), pnginfo=notes, compress_level=3)
        overlay = Image.blend(Image.fromarray(prediction.image), mask.convert("RGB"), 0.5)
        overlay.save(draft_of(overlay_file), quality=85, comment=SIGNATURE)
        for file in (mask_file, overlay_file):
            draft_of(file).replace(file)

    def collect(self, written: Any) -> None:
        pass

    def close(self) -> None:
        pass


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
    """Also a folder that labelme opens: each image, and its polygons beside it."""

    def files(self, name: str, source: str) -> list[Path]:
        beside = [
            self.out / "labelme" / f"{name}{suffix}" for suffix in (".json", os.path.splitext(source)[1])
        ]
        return [*super().files(name, source), *beside]

    def write(self, prediction: Prediction) -> None:
        super().write(prediction)
        *_, file, copy = self.files(prediction.name, prediction.source)
        shapes, (height, width) = outlines(prediction.labels, self.classes), prediction.labels.shape
        document: dict[str, Any] = {
            "version": "5.5.0",
            "flags": {},
            "shapes": shapes,
            "imagePath": copy.name,
            "imageData": None,
        }
        document |= {"imageHeight": height, "imageWidth": width, SIGNATURE: digest(shapes)}
        draft_of(file).write_text(json.dumps(document, ensure_ascii=False), "utf-8")
        shutil.copyfile(prediction.source, draft_of(copy))
        for each in (copy, file):
            draft_of(each).replace(each)


class Voc(Masks):
    """Also an archive that CVAT imports as "Segmentation mask 1.1"."""

    def __init__(self, out: Path, classes: list[str], colours: list[str]) -> None:
        super().__init__(out, classes, colours)
        self.path = out / "voc.zip"
        self.names: list[str] = []
        self.archive: zipfile.ZipFile | None = None
        # CVAT takes black, and the first label, to be the background.
        self.legend = {"background": "#000000"}
        for name, colour in zip(classes, colours, strict=True):
            options = (colour, *map(distinct_colour, range(1000)))
            self.legend.setdefault(name, next(each for each in options if each not in self.legend.values()))

    def files(self, name: str, source: str) -> list[Path]:
        return [*super().files(name, source), self.path]

    def write(self, prediction: Prediction) -> tuple[str, str, bytes]:
        super().write(prediction)
        mask = io.BytesIO()
        paint(prediction.labels, [self.legend[name] for name in self.classes]).convert("RGB").save(
            mask, "PNG"
        )
        return prediction.name, prediction.source, mask.getvalue()

    def collect(self, written: tuple[str, str, bytes]) -> None:
        name, source, mask = written
        self.archive = self.archive or zipfile.ZipFile(draft_of(self.path), "w", strict_timestamps=False)
        self.archive.write(source, f"JPEGImages/{name}{os.path.splitext(source)[1]}")
        for folder in ("SegmentationClass", "SegmentationObject"):
            self.archive.writestr(f"{folder}/{name}.png", mask)
        self.names.append(name)

    def close(self) -> None:
        if self.archive:
            colours = {
                name: ",".join(map(str, ImageColor.getrgb(each))) for name, each in self.legend.items()
            }
            lines = ["# label:color_rgb:parts:actions", *(f"{name}:{rgb}::" for name, rgb in colours.items())]
            self.archive.writestr("labelmap.txt", "\n".join([*lines, ""]))
            self.archive.writestr("ImageSets/Segmentation/default.txt", "\n".join([*self.names, ""]))
            self.archive.comment = archive_signature(self.archive)
            self.archive.close()
            draft_of(self.path).replace(self.path)


WRITERS = {"masks": Masks, "labelme": Labelme, "voc": Voc}
