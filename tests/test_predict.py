"""The files of `c2a predict`, and what becomes of them in a dataset."""

import csv
import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from c2a.config.datasets import Dataset
from c2a.data.files import SIGNATURE, given_images
from c2a.data.formats.base import open_dataset
from c2a.data.intensity import Intensity
from c2a.errors import UserError
from tests.exports import CLASSES, TRUTH, Threshold, assert_truth, found, labels_of, predict, write
from tests.projects import noise, save

pytestmark = pytest.mark.usefixtures("here")
IMAGE = TRUTH * np.uint8(100) + 20


def measured():
    with open("out/measurements.csv", newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_probabilities_have_a_page_for_each_class():
    save("in/sub/a.png", IMAGE)
    assert predict(probabilities=True) == (1, [])
    with tifffile.TiffFile("out/probabilities/sub/a.tif") as file:
        pages = np.array([page.asarray() for page in file.pages])
        assert file.imagej_metadata["Labels"] == CLASSES
    np.testing.assert_allclose(pages, 0.1 + 0.7 * (np.arange(3)[:, None, None] == TRUTH), rtol=1e-6)
    np.testing.assert_array_equal(Image.open("out/masks/sub/a.png"), TRUTH)


@pytest.mark.parametrize("seed", range(3))
def test_measurements_agree_with_scipy_and_stay_text(seed):
    save("in/=1+1, é.png", image := noise(20, 30, seed))
    predict(model=Threshold(["a", "-b", "c"]))
    for index, row in enumerate(measured()):
        inside = image[..., 0] // 86 == index
        assert (row["image"], row["class"]) == ("'=1+1, é.png", ["a", "'-b", "c"][index])
        assert (int(row["pixels"]), int(row["objects"])) == (
            inside.sum(),
            ndimage.label(inside, np.ones((3, 3)))[1],
        )
        assert float(row["share"]) == pytest.approx(inside.mean(), rel=1e-5)
    save("more/b.png", IMAGE)
    for _ in range(2):
        predict("more")
    assert len(measured()) == 6


@pytest.mark.parametrize("background", [0, None])
def test_an_overlay_leaves_a_dominant_background_untinted(background):
    save("in/a.png", IMAGE.repeat(8, 0).repeat(8, 1))
    model = Threshold()
    model.colours, model.background = ("#FFFFFF", "#00C800", "#FA3253"), background
    predict(model=model)
    overlay = np.asarray(Image.open("out/overlays/a.jpg"))
    np.testing.assert_allclose(overlay[4, 4], 137 if background is None else 20, atol=3)
    np.testing.assert_allclose(overlay[160, 200], [60, 160, 60], atol=3)


def test_a_stack_comes_back_as_a_stack_and_is_a_draft():
    truth = np.stack([np.roll(TRUTH, shift, 1) for shift in range(5)])
    Path("d/images").mkdir(parents=True)
    tifffile.imwrite("d/images/a.tif", truth.astype(np.int16) * 500 - 900)
    model = Threshold()
    model.intensity = Intensity(range=(-1000, 200))
    for _ in range(2):
        assert predict("d", "d", model=model, probabilities=True) == (1, [])
    np.testing.assert_array_equal(tifffile.imread("d/masks/images/a.tif"), truth)
    np.testing.assert_array_equal(tifffile.imread("d/probabilities/images/a.tif").argmax(1), truth)
    assert tifffile.imread("d/overlays/images/a.tif").shape == (*truth.shape, 3)
    keys = {
        "root": "d",
        "train": {"images": "images", "masks": "masks/images"},
        "classes": {"a": 0, "b": 1, "c": 2},
    }
    assert not labels_of(open_dataset("d", Dataset(**keys)))
    np.testing.assert_array_equal(labels_of(open_dataset("d", Dataset(**keys, accept="a"))), truth)
    with pytest.raises(UserError, match="--format voc cannot hold"):
        predict("d", kind="voc", model=model)


def test_a_model_with_bands_joins_nnunets_channel_files():
    save("in/a_0000.png", 0 * IMAGE)
    save("in/a_0001.png", IMAGE)
    model = Threshold()
    model.intensity = Intensity(bands=(2, 1, 1))
    assert predict(model=model) == (1, [])
    np.testing.assert_array_equal(Image.open("out/masks/a_0000.png"), TRUTH)


def draw_on(path):
    picture = Image.open(path)
    picture.paste(1, (0, 0, 9, 9))
    picture.save(path, **{key: value for key, value in picture.info.items() if key == "comment"})


def tick(path):
    write(path, json.loads(Path(path).read_text()) | {"flags": {"accepted": True}})


def change_a_value(path):
    tifffile.memmap(path)[0, 0, 0] = 0.5


def add_a_line(path):
    Path(path).write_bytes(Path(path).read_bytes() + b"mine\n")


@pytest.mark.parametrize(
    ("file", "edit"),
    [
        ("masks/a.png", draw_on),
        ("overlays/a.jpg", draw_on),
        ("labelme/a.png", draw_on),
        ("labelme/a.json", tick),
        ("probabilities/a.tif", change_a_value),
        ("measurements.csv", add_a_line),
    ],
)
def test_no_edited_file_is_replaced(file, edit):
    save("in/a.png", IMAGE)
    for _ in range(2):
        predict(kind="labelme", probabilities=True)
    edit(f"out/{file}")
    edited = Path("out", file).read_bytes()
    with pytest.raises(UserError, match=f"out/{file} exists"):
        predict(kind="labelme", probabilities=True)
    assert Path("out", file).read_bytes() == edited


def test_an_overlay_of_the_first_release_is_replaced_unless_it_was_drawn_on():
    save("in/a.png", IMAGE)
    predict()
    old = Image.blend(*(Image.open(path).convert("RGB") for path in ("in/a.png", "out/masks/a.png")), 0.5)
    old.save("out/overlays/a.jpg", quality=85, comment=SIGNATURE)
    assert predict() == (1, [])
    old.save("out/overlays/a.jpg", quality=85, comment=SIGNATURE)
    draw_on("out/overlays/a.jpg")
    with pytest.raises(UserError, match=r"a\.jpg exists"):
        predict()


def test_drafts_are_unlabelled_until_they_are_edited_or_accepted():
    for name in "abc":
        save(f"d/images/{name}.png", IMAGE + ord(name) % 8)
    save("d/masks/a.png", TRUTH)
    predict("d/images", "d/images/out")
    for name in "bc":
        shutil.copy(f"d/images/out/masks/{name}.png", "d/masks")
    assert len(found().samples("train")) == len(given_images(Path("d/images"))) == 3
    assert_truth(found())
    assert_truth(found(accept="b"), 2)
    draw_on("d/masks/c.png")
    assert len(labels_of(found())) == 2


@pytest.mark.parametrize(("kind", "agreement"), [("voc", 1), ("labelme", 0.97)])
@pytest.mark.parametrize("name", ["sub/a b", os.fsdecode(b"\xe9") if os.uname().sysname == "Linux" else "é"])
def test_accepted_drafts_are_read_back_as_labels(kind, agreement, name):
    save(f"in/{name}.png", IMAGE.repeat(4, 0).repeat(4, 1))
    predict(kind=kind)
    if kind == "voc":
        zipfile.ZipFile("out/voc.zip").extractall("out/voc")
    keys = {"format": kind, "root": "out/voc" if kind == "voc" else "out"}
    (sample,) = open_dataset("d", Dataset(**keys)).samples("train")
    assert not sample.mask
    (labels,) = labels_of(open_dataset("d", Dataset(**keys, accept="*")))
    assert (labels == TRUTH.repeat(4, 0).repeat(4, 1)).mean() >= agreement


def test_a_tick_in_labelme_accepts_a_draft():
    save("in/a.png", IMAGE)
    predict(out="d", kind="labelme")
    with pytest.raises(UserError, match="unedited drafts"):
        found()
    tick("d/labelme/a.json")
    assert len(labels_of(found())) == 1
