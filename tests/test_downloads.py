"""The papers' readers, and the traps in their datasets."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from c2a.config.datasets import Dataset
from c2a.data.check import check_datasets
from c2a.data.formats.base import open_dataset
from c2a.data.masks import VOID
from c2a.errors import UserError
from c2a.hashing import Hashes
from tests import downloads
from tests.projects import noise, save


def read(kind, root, split="train", **keys):
    """Each sample's class names, from left to right."""
    dataset = open_dataset("d", Dataset(format=kind, root=str(root), **keys))
    names = dict(enumerate(dataset.classes)) | {VOID: None}
    found = {}
    for sample in dataset.samples(split):
        labels, strays = dataset.labels(sample)
        assert not strays and labels.shape == dataset.image(sample).shape[:2] == (40, 64)
        found[sample.name] = [names[label] for label in labels[0, ::16]]
    return found


@pytest.mark.parametrize(
    ("kind", "options"), [("gta5", {}), ("synthia", {}), ("cityscapes", {}), ("cityscapes", {"apart": True})]
)
def test_streets_are_read_into_the_19_classes(tmp_path, kind, options):
    downloads.WRITERS[kind](tmp_path, **options)
    assert list(read(kind, tmp_path).values()) == [["road", "car", None, "sky"]] * 4


@pytest.mark.parametrize("classes", [13, 37])
def test_sunrgbd_pairs_each_split_with_its_own_masks(tmp_path, classes):
    downloads.sunrgbd(tmp_path, classes=classes)
    assert list(read("sunrgbd", tmp_path).values()) == [["wall", "floor", None, "bed"]] * 4
    assert list(read("sunrgbd", tmp_path, "val").values()) == [["chair", "floor", None, "bed"]] * 2


def test_nyuv2_counts_from_one_and_swaps_the_axes(tmp_path):
    downloads.nyuv2(root := tmp_path / "nyu")
    assert read("nyuv2", root) == {
        "0001": ["wall", "floor", None, "bed"],
        "0003": ["wall", "floor", None, "sofa"],
    }
    assert read("nyuv2", root, "val") == {"0002": ["wall", "floor", None, "chair"]}
    dataset = open_dataset("d", Dataset(format="nyuv2", root=str(root)))
    np.testing.assert_array_equal(dataset.image(dataset.samples("val")[0]), noise(40, 64, 401))


def test_scenenet_joins_on_the_render_path_and_samples(tmp_path):
    downloads.scenenet(tmp_path)
    assert read("scenenet", tmp_path) == {
        f"train/0/{trajectory}/{frame}": ["wall", "floor", None, last]
        for trajectory, last in ((7, "bed"), (8, "tv"))
        for frame in (0, 25)
    }
    assert {name.split("/")[2] for name in read("scenenet", tmp_path, limit=2)} == {"7", "8"}


def test_a_changed_class_table_changes_scenenets_masks(tmp_path):
    downloads.scenenet(tmp_path)
    dataset, hashes = (
        open_dataset("d", Dataset(format="scenenet", root=str(tmp_path))),
        Hashes(tmp_path / "h"),
    )
    masks = [sample.mask for sample in dataset.samples("train")]
    before = dataset.digests(masks, hashes)
    (tmp_path / "wnid_to_class.txt").write_text("header\n")
    assert not before.items() & dataset.digests(masks, hashes).items()


@pytest.mark.parametrize("kind", downloads.WRITERS)
@pytest.mark.parametrize("level", ["high", "low"])
def test_a_root_at_the_wrong_level_shows_the_layout(tmp_path, kind, level):
    downloads.WRITERS[kind](root := tmp_path / "data" / kind)
    (root / "inner").mkdir()
    with pytest.raises(UserError, match=f"Set root to {root}. The expected layout is:\n  <root>/"):
        read(kind, root.parent if level == "high" else root / "inner")


def test_gta5s_misfits_are_listed_and_left_out(project, caplog):
    for kind in ("gta5", "cityscapes"):
        downloads.WRITERS[kind](Path("data", kind))
    save("data/gta5/labels/00002.png", np.zeros((41, 64), np.uint8))
    datasets = {kind: {"format": kind, "root": f"data/{kind}"} for kind in ("gta5", "cityscapes")}
    assert check_datasets({"gta5": Dataset(**datasets["gta5"])})[1] == []
    assert "images/00002.png" in caplog.text
    project.set(datasets=datasets, experiments__few={"source": "gta5", "target": "cityscapes"})
    project.set(grid={"method": "joint", "shots_per_group": 1}).run()
    (run,) = project.runs.values()
    assert run["shots"] == 2 and {"miou_16", "miou_13"} < run.keys()


def test_a_bridge_needs_no_masks(project):
    downloads.cityscapes(Path("data/city"))
    shutil.rmtree("data/city/gtFine")
    project.set(datasets__city={"format": "cityscapes", "root": "data/city"}, experiments__few__bridge="city")
    assert project.run()["train"] == 1
