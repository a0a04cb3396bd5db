"""Which images are held out, and which are copies."""

import io
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from c2a.config.datasets import Dataset
from c2a.data import scenes
from c2a.data.check import check_datasets
from c2a.data.copies import copies_among, thumbnail
from c2a.data.formats.base import open_dataset
from c2a.data.records import read_records
from c2a.data.samples import Record
from c2a.data.splits import hold_out_by_class
from c2a.errors import UserError
from c2a.hashing import Hashes, digest
from tests.exports import TRUTH
from tests.projects import noise, save


def records(seed, count, defects=()):
    return [
        Record(f"{at}.png", digest([seed, at]), "m", "", (0, 1) if at in defects else (0,))
        for at in range(count)
    ]


@pytest.mark.parametrize("defects", [2, 3, 9])
def test_a_class_in_two_images_is_on_both_sides(defects):
    for seed in range(100):
        labelled = records(seed, 10, range(defects))
        held = hold_out_by_class(labelled, "d")
        assert 2 <= len(held) <= 3
        assert {each.image in held for each in labelled[:defects]} == {True, False}


def test_a_class_in_one_image_is_trained_on():
    for seed in range(30):
        labelled = records(seed, 5, [0])
        assert labelled[0].image not in hold_out_by_class(labelled, "d")


def test_a_new_label_seldom_takes_an_image_out_of_the_held_out_set():
    lost = []
    for seed in range(30):
        labelled = records(seed, 30, range(0, 30, 3))
        rounds = [hold_out_by_class(labelled[:count], "d") for count in range(10, 31)]
        lost += [len(before - after) for before, after in pairwise(rounds)]
    assert max(lost) <= 2 and np.mean(lost) < 0.12


def test_stacks_and_roboflows_variants_stay_on_one_side():
    for name in ("{}.tif::{}", "{}_jpg.rf.{}.jpg"):
        labelled = [each._replace(name=name.format(*divmod(at, 4))) for at, each in enumerate(records(0, 20))]
        held = hold_out_by_class(labelled, "d")
        assert (
            len(held) in (4, 8)
            and len({each.name[0] for each in labelled if each.image in held}) == len(held) / 4
        )
    with pytest.raises(UserError, match="fewer than two different"):
        hold_out_by_class(labelled[:4], "d")


def record(name, picture):
    return Record(name, name, "m", thumbnail(np.asarray(picture.convert("RGB"))))


@pytest.mark.parametrize("kind", ["scene", "texture"])
@pytest.mark.parametrize(("quality", "scale"), [(95, 1), (50, 1), (80, 0.6)])
def test_a_picture_saved_again_is_a_copy_and_its_like_is_not(kind, quality, scale):
    pictures = [
        scenes.draw_scene("rooms", str(seed))[0]
        if kind == "scene"
        else Image.fromarray(noise(200, 300, seed))
        for seed in range(12)
    ]
    scored = [record(f"new{at}", each) for at, each in enumerate(pictures[6:])]
    for at, picture in enumerate(pictures[:6]):
        picture.resize([round(side * scale) for side in picture.size]).save(
            file := io.BytesIO(), "JPEG", quality=quality
        )
        scored.append(record(f"again{at}", Image.open(file)))
    trained = [record(f"old{at}", each) for at, each in enumerate(pictures[:6])]
    assert copies_among(scored, trained) == {f"again{at}" for at in range(6)}


def test_a_fixed_cameras_image_with_a_new_object_is_no_copy():
    first = np.array(scenes.draw_scene("rooms", "0")[0].resize((320, 320)))
    second = first.copy()
    second[100:125, 100:125] ^= 128
    assert not copies_among([record("b", Image.fromarray(second))], [record("a", Image.fromarray(first))])


def test_one_image_with_two_different_masks_is_a_fault(here):
    for name, extension in (("a", "png"), ("b", "bmp")):
        save(f"images/{name}.png", noise(*TRUTH.shape))
        save(f"masks/{name}.{extension}", TRUTH)
    declared = Dataset(train={"images": "images", "masks": "masks"}, classes={"a": 0, "b": 1, "c": 2})
    assert not check_datasets({"d": declared})[1]
    save("masks/b.bmp", TRUTH[::-1])
    (fault,) = check_datasets({"d": declared})[1]
    assert "masks/a.png and masks/b.bmp differ" in fault
    with pytest.raises(UserError, match="are the same image"):
        read_records(open_dataset("d", declared), "train", Hashes(Path("hashes.json")))
