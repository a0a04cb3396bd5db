"""`c2a predict`: masks and overlays for a folder of images."""

import os
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from c2a.data.images import given_images, opened, read_image
from c2a.data.palette import paint
from c2a.data.parallel import parallel_map
from c2a.errors import UserError
from c2a.inference.segmenter import Segmenter
from c2a.progress import track

SIGNATURE = "c2a prediction"


def output_names(paths: list[str], root: Path) -> list[str]:
    """Relative names without extension, unless two images would then share one."""
    names = [os.path.relpath(path, root) for path in paths]
    stems = [os.path.splitext(name)[0] for name in names]
    uses = Counter(each.lower() for each in (*stems, *names))
    return [stem if uses[stem.lower()] == 1 else name for stem, name in zip(stems, names, strict=True)]


def signature(labels: np.ndarray) -> str:
    return f"{SIGNATURE} {zlib.crc32(labels.tobytes())}"


def is_ours(path: Path) -> bool:
    """An earlier prediction that nobody has corrected since. Anything else may be someone's labels."""
    try:
        with opened(path) as picture:
            if picture.format == "JPEG":
                return picture.info.get("comment") == SIGNATURE.encode()
            return picture.info.get("Comment") == signature(np.asarray(picture))
    except UserError:
        return False


def outputs(out: Path, name: str) -> tuple[Path, Path]:
    return out / "masks" / f"{name}.png", out / "overlays" / f"{name}.jpg"


def write(files: tuple[Path, Path], image: np.ndarray, labels: np.ndarray, colours: list[str]) -> None:
    mask, notes = paint(labels, colours), PngImagePlugin.PngInfo()
    notes.add_text("Comment", signature(labels))
    drafts = [file.with_name(f".{file.name}") for file in files]
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
    mask.save(drafts[0], pnginfo=notes, compress_level=3)
    Image.blend(Image.fromarray(image), mask.convert("RGB"), 0.5).save(
        drafts[1], quality=85, comment=SIGNATURE
    )
    for draft, file in zip(drafts, files, strict=True):
        draft.replace(file)


def predict_files(model: Path, images: Path, out: Path) -> tuple[int, list[str]]:
    """How many masks were written, and what was wrong with the other images."""
    paths = given_images(images, skip=[out / "masks", out / "overlays"])
    names = output_names(paths, images if images.is_dir() else images.parent)
    inputs = set(map(os.path.realpath, paths))
    for file in (file for name in names for file in outputs(out, name) if file.exists()):
        if os.path.realpath(file) in inputs or not is_ours(file):
            raise UserError(f"{file} exists and is not an unedited prediction. Choose another --out.")
    segmenter, faults = Segmenter(model), []

    def read(path: str) -> np.ndarray | None:
        try:
            return read_image(path)
        except UserError as error:
            faults.append(str(error))
            return None

    decoded = zip(track(parallel_map(read, paths), "Predicting", len(paths)), names, strict=True)
    results = (
        (outputs(out, name), image, segmenter.predict(image)) for image, name in decoded if image is not None
    )
    written = sum(1 for _ in parallel_map(lambda result: write(*result, segmenter.colours), results))
    return written, sorted(faults)
