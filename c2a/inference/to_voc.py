"""Predictions as an archive that CVAT imports as "Segmentation mask 1.1"."""

import io
import os
import re
import threading
import zipfile
from collections.abc import Container
from pathlib import Path

from PIL import ImageColor

from c2a.data.files import printable
from c2a.data.palette import distinct_colour, paint, pascal_colour
from c2a.data.signatures import archive_signature
from c2a.inference.outputs import Masks, Prediction, Source, save_mask, unfinished
from c2a.progress import log


def importable(name: str, taken: Container[str], forbidden: str) -> str:
    """CVAT reads names from lines that it strips, and passes over those that start with #."""
    safe = re.sub(rf"^[#\s]|\s$|[\r\n{forbidden}]", "_", printable(name))
    while safe in taken:
        safe += "_"
    if safe != name:
        log.warning(f"CVAT cannot import the name '{printable(name)}', so it is '{safe}' in voc.zip.")
    return safe


class Voc(Masks):
    def __init__(self, out: Path, classes: list[str], colours: list[str], background: int | None) -> None:
        super().__init__(out, classes, colours, background)
        self.path, self.lock = out / "voc.zip", threading.Lock()
        self.names: set[str] = set()
        self.archive: zipfile.ZipFile | None = None
        # CVAT takes black, and the first label, to be the background.
        self.legend, self.labels = {"background": "#000000"}, list[str]()
        for name, colour in zip(classes, colours, strict=True):
            self.labels.append(importable(name, self.labels, ":"))
            options = (colour, *map(distinct_colour, range(1000)))
            free = next(each for each in options if each not in self.legend.values())
            self.legend.setdefault(self.labels[-1], free)

    def files(self, source: Source) -> list[Path]:
        return [*super().files(source), self.path]

    def write(self, prediction: Prediction) -> None:
        super().write(prediction)
        classes, objects, source = io.BytesIO(), io.BytesIO(), prediction.source
        save_mask(prediction.labels, [self.legend[label] for label in self.labels], classes, "RGB")
        # Each class is one object. CVAT decodes these with Pascal's colours, whatever the label map says.
        numbered = [pascal_colour(list(self.legend).index(label)) for label in self.labels]
        paint(prediction.labels, numbered).convert("RGB").save(objects, "PNG", compress_level=3)
        with self.lock:
            self.names.add(name := importable(source.name, self.names, r"\\"))
            self.archive = self.archive or zipfile.ZipFile(
                unfinished(self.path), "w", strict_timestamps=False
            )
            self.archive.write(source.path, f"JPEGImages/{name}{os.path.splitext(source.path)[1]}")
            self.archive.writestr(f"SegmentationClass/{name}.png", classes.getvalue())
            self.archive.writestr(f"SegmentationObject/{name}.png", objects.getvalue())

    def close(self) -> None:
        if self.archive:
            lines = [
                "{}:{},{},{}::".format(label, *ImageColor.getrgb(each)) for label, each in self.legend.items()
            ]
            self.archive.writestr("labelmap.txt", "\n".join(["# label:color_rgb:parts:actions", *lines, ""]))
            self.archive.writestr("ImageSets/Segmentation/default.txt", "\n".join([*sorted(self.names), ""]))
            self.archive.comment = archive_signature(self.archive)
            self.archive.close()
            unfinished(self.path).replace(self.path)
