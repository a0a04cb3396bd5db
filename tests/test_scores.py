"""Through the whole workflow: no image that a model has seen gives its score."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

import c2a
from c2a.data.packs import Pack
from c2a.hashing import file_digest
from c2a.inference.predict import predict_files
from tests.projects import declaration, save

ROOMS = Path("data/rooms")


def without_val(project):
    del project.params["datasets"]["rooms"]["val"]
    return project.set(grid={"method": "target_only"})


def save_again(name, split, as_name, root=ROOMS):
    """A training image as a JPEG, with its mask."""
    save(root / f"images/{split}/{as_name}.jpg", Image.open(ROOMS / f"images/train/{name}.bmp"), quality=85)
    save(root / f"masks/{split}/{as_name}.png", Image.open(next(ROOMS.glob(f"masks/train/{name}.*"))))


def names_in(pack):
    by_hash = {file_digest(path): path.stem for path in ROOMS.glob("images/*/*")}
    return {by_hash[name] for name in Pack(pack).names}


def test_without_val_a_twin_is_scored_on_images_that_it_never_saw(project):
    for number in range(6):
        save_again(f"00{number}", "train", f"again00{number}")
    without_val(project).run()
    (scoring,) = project.jobs("evaluate")
    (twin,) = (job for job in project.jobs("train") if job.folder == scoring.inputs.model)
    scored, trained = (
        {name[-3:] for name in names_in(pack)}
        for pack in (scoring.inputs.masks, twin.inputs.masks["labelled"])
    )
    assert scored and len(scored | trained) == 6 and not scored & trained
    assert next(iter(project.runs.values()))["shots"] == 12
    assert "held out" in project.report


def test_copies_are_left_out_of_val_and_test_and_a_set_of_copies_gets_no_score(project):
    save_again("003", "val", "again")
    save_again("004", "val", "again", Path("data/other"))
    save_again("005", "train", "again", Path("data/other"))
    other = declaration("rooms") | {"root": "data/other"}
    project.set(datasets__other=other, experiments__few__test=["other"], grid={"method": "target_only"}).run()
    (scoring,) = project.jobs("evaluate")
    assert names_in(scoring.inputs.masks) == {"000", "001"}
    assert "is a copy of a training image" in project.report


def test_an_image_of_the_source_is_not_scored(project):
    shutil.copytree(ROOMS, "data/other")
    for kind in ("images", "masks"):
        for path in Path(f"data/other/{kind}/val").glob("000.*"):
            path.rename(f"data/other/{kind}/train/seen{path.suffix}")
    other = declaration("rooms") | {"root": "data/other"}
    project.set(datasets__other=other, experiments__few__source="other", grid={"method": "joint"}).run()
    assert names_in(project.jobs("evaluate")[0].inputs.masks) == {"001"}


def test_deep_images_are_read_with_the_models_range_everywhere(project):
    for path in ROOMS.glob("images/*/*"):
        values = np.asarray(Image.open(path)).astype(np.int16) * 4 - 1500
        tifffile.imwrite(
            path.with_suffix(".tif"), np.dstack([0 * values[..., :2], values]), planarconfig="contig"
        )
        path.unlink()
    if sys.platform == "linux":  # other systems take only UTF-8 names
        for path in ROOMS.glob("*/val/001.*"):
            path.rename(path.with_stem(os.fsdecode(b"caf\xe9")))
    project.set(
        grid={"method": "target_only"}, train={"steps": 60, "checkpoint_every": 99}, augment__crop=64
    ).run()
    model = c2a.load(project.model)
    low, high = model.description.range
    assert model.description.bands == (3, 4, 5) and -1700 < low < high < -400
    clean = model.predict(path := ROOMS / "images/val/000.tif")
    values = tifffile.imread(path)
    values[0, 0] = 30000
    tifffile.imwrite("hot.tif", np.moveaxis(values, 2, 0), planarconfig="separate")
    predict_files(project.model, Path("hot.tif"), Path("out"), probabilities=True)
    hot = np.array(Image.open("out/masks/hot.png"))
    assert len(np.unique(clean)) > 1 and (hot == clean).mean() > 0.97
    np.testing.assert_array_equal(hot, model.predict(values))
    np.testing.assert_allclose(
        tifffile.imread("out/probabilities/hot.tif"), model.probabilities(values), atol=1e-6
    )
