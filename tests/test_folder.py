"""Images and masks as people really save them."""

import json
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from c2a.config.datasets import Dataset
from c2a.config.params import read_datasets
from c2a.data.check import check_datasets
from c2a.data.formats.base import open_dataset
from c2a.data.images import read_image, upright_shape
from c2a.data.masks import VOID, Legend
from c2a.data.splits import draw
from c2a.data.streams import unlabelled_images
from c2a.errors import UserError
from tests.projects import command, noise, save

COLOURS = np.array([[60, 16, 152], [0, 0, 0], [254, 221, 58]], np.uint8)
BY_COLOUR = {"a": ["#3C1098"], "b": ["#000000"], "c": ["#FEDD3A"]}
FOLDERS = {"train": {"images": "images", "masks": "masks"}, "classes": {"a": 0, "b": 1}}


def with_palette(labels, colours):
    picture = Image.fromarray(labels)
    picture.putpalette(colours.ravel().tolist())
    return picture


KINDS = {
    "grey": ("png", lambda labels: labels * 7, {"a": [0], "b": [7], "c": [14]}),
    "grey tiff": ("tif", lambda labels: labels, {"a": [0], "b": [1], "c": [2]}),
    "grey bmp": ("bmp", lambda labels: labels, {"a": [0], "b": [1], "c": [2]}),
    "grey as rgb": ("png", lambda labels: np.dstack([labels] * 3), {"a": [0], "b": [1], "c": [2]}),
    "grey with alpha": (
        "png",
        lambda labels: np.dstack([labels, 0 * labels + 255]),
        {"a": [0], "b": [1], "c": [2]},
    ),
    "16 bits": ("png", lambda labels: labels.astype(np.uint16) * 1000, {"a": [0], "b": [1000], "c": [2000]}),
    "palette by index": ("png", lambda labels: with_palette(labels, COLOURS), {"a": [0], "b": [1], "c": [2]}),
    "palette by colour": ("png", lambda labels: with_palette(2 - labels, COLOURS[::-1]), BY_COLOUR),
    "rgb": ("png", lambda labels: COLOURS[labels], BY_COLOUR),
    "rgba": ("png", lambda labels: np.dstack([COLOURS[labels], 0 * labels + 255]), BY_COLOUR),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_mask_gives_the_same_labels(tmp_path, kind, seed):
    rng = np.random.default_rng(seed)
    labels, (extension, encode, classes) = (
        rng.integers(0, 3, rng.integers(5, 30, 2), np.uint8),
        KINDS[kind],
    )
    found, strays = Legend(classes, []).read(str(save(tmp_path / f"m.{extension}", encode(labels))))
    np.testing.assert_array_equal(found, labels)
    assert not strays


@pytest.mark.parametrize("white", [1, 255])
def test_a_one_bit_mask_fits_either_declaration(tmp_path, white):
    labels = np.eye(8, dtype=bool)
    np.testing.assert_array_equal(
        Legend({"a": [0], "b": [white]}, []).read(str(save(tmp_path / "m.png", labels)))[0], labels
    )


def test_undeclared_values_are_void_and_counted(tmp_path):
    labels, strays = Legend({"a": [0]}, [9]).read(
        str(save(tmp_path / "m.png", np.array([[0, 9, 5, 5]], np.uint8)))
    )
    assert labels.tolist() == [[0, VOID, VOID, VOID]] and strays == {"5": 2}


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("extension", ["png", "tif", "jpg"])
def test_exif_rotation_is_applied(tmp_path, orientation, extension):
    upright = np.kron(noise(2, 3), np.ones((16, 16, 1), np.uint8))
    stored = upright.transpose(1, 0, 2) if orientation > 4 else upright
    stored = stored[:: -1 if orientation in (3, 4, 6, 7) else 1, :: -1 if orientation in (2, 3, 7, 8) else 1]
    exif = Image.Exif()
    exif[274] = orientation
    path = save(
        tmp_path / f"a.{extension}",
        np.ascontiguousarray(stored),
        exif=exif,
        **{"jpg": {"subsampling": 0}}.get(extension, {}),
    )
    assert upright_shape(path) == (32, 48)
    np.testing.assert_allclose(read_image(path), upright, atol=8)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "CMYK"])
def test_every_mode_is_read_as_rgb(tmp_path, mode):
    grey = np.arange(0, 256, 51, dtype=np.uint8).reshape(2, 3)
    path = save(tmp_path / "a.tif", Image.fromarray(grey).convert(mode))
    np.testing.assert_allclose(read_image(path), np.dstack([grey] * 3), atol=1)


@pytest.mark.parametrize("bits", [12, 16])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("extension", ["png", "tif"])
def test_deep_images_keep_their_shades(tmp_path, bits, channels, extension):
    wanted = noise(8, 8)[..., :channels]
    cv2.imwrite(
        str(path := tmp_path / f"a.{extension}"), (wanted[..., ::-1] / 255 * (2**bits - 1)).astype(np.uint16)
    )
    np.testing.assert_allclose(read_image(path), np.broadcast_to(wanted, (8, 8, 3)), atol=1)


def test_files_pair_by_name_and_not_by_order(here):
    for name in ("b/x.JPG", "a/x.png", "é 画.jpeg", "alone.png", "__MACOSX/x.png", "._x.png"):
        save(f"images/{name}", noise(8, 8))
    for name in ("a/x_mask.png", "b/x.png", "e\u0301 画.PNG"):
        save(f"masks/{name}", np.zeros((8, 8), np.uint8))
    samples = open_dataset("d", Dataset(**FOLDERS)).samples("train")
    assert {sample.name: sample.mask for sample in samples} == {
        "a/x.png": "masks/a/x_mask.png",
        "alone.png": None,
        "b/x.JPG": "masks/b/x.png",
        "é 画.jpeg": "masks/e\u0301 画.PNG",
    }


def test_a_separate_folder_adds_unlabelled_images(here):
    for name in ("images/a.png", "more/a.png"):
        save(name, noise(8, 8))
    save("masks/a.png", np.zeros((8, 8), np.uint8))
    samples = open_dataset("d", Dataset(**FOLDERS, unlabelled="more")).samples("train")
    assert [(sample.image, sample.mask) for sample in samples] == [
        ("images/a.png", "masks/a.png"),
        ("more/a.png", None),
    ]


def test_check_lists_every_fault(here):
    for name in "abcde":
        save(f"images/{name}.png", noise(8, 8))
    Path("images/a.png").write_bytes(b"")
    save("masks/b.png", np.zeros((8, 8), np.uint8), format="JPEG")
    save("masks/c.png", np.zeros((8, 9), np.uint8))
    save("masks/d.png", np.full((8, 8), 7, np.uint8))
    save("masks/orphan.png", np.zeros((8, 8), np.uint8))
    _, faults = check_datasets({"d": Dataset(**FOLDERS), "gone": Dataset(**FOLDERS, root="nowhere")})
    wanted = [
        "orphan.png has no image",
        "a.png cannot be read",
        "b.png is a JPEG",
        "c.png is 9x8",
        "7 (in masks/d.png)",
    ]
    assert len(faults) == 6 and "datasets.gone.root" in faults[5]
    assert all(words in fault for words, fault in zip(wanted, faults, strict=False))


def test_check_counts_at_the_files_own_size_and_lets_strays_pass(here):
    mask = np.zeros((50, 40), np.uint8)
    mask[:10], mask[-1], mask[20, 0] = 1, 9, 77
    save("masks/a.png", mask)
    for name in "ab":
        save(f"images/{name}.png", noise(50, 40))
    Path("params.yaml").write_text(json.dumps({"datasets": {"d": FOLDERS | {"ignore": [9]}}}))
    counts = {"images": 2, "labelled": 1, "pixels": {"a": 1559, "b": 400}, "ignored": 41, "strays": 1}
    assert json.loads(command("c2a", "check", "--json", stderr=None)) == {"d": {"train": counts}}
    Path("images/b.png").write_bytes(b"")
    assert "images/b.png" in command("c2a", "check", ok=False)


@pytest.mark.parametrize("seed", range(5))
def test_smaller_draws_lie_within_larger_ones_and_splits_are_disjoint(seed):
    names = [f"{number}.png" for number in range(60)]
    assert set(draw(names, 5, seed, None, "d")) < set(draw(names, 20, seed, None, "d"))
    assert draw(names, 5, seed, None, "d") != draw(names, 5, seed + 1, None, "d")
    assert len({name for split in range(6) for name in draw(names, 10, seed + split, split, "d")}) == 60


def test_an_undeclared_value_stops_the_pipeline(project):
    for path in Path("data/rooms/masks/train").iterdir():
        save(path, np.full((64, 96), 77, np.uint8))
    with pytest.raises(UserError, match=r"77 \(in data/rooms/masks/train/.*datasets\.rooms\.ignore"):
        project.run()


def test_more_shots_than_labels_are_refused(project):
    with pytest.raises(UserError, match=r"datasets\.rooms has 6 labelled images\. Lower `shots`"):
        project.set(grid={"method": "joint", "shots": 7}).plan()


def test_held_out_images_never_stand_in_for_unlabelled_ones():
    pack = SimpleNamespace(names=["held", "shot"])
    assert unlabelled_images(pack, ["shot"], ["held"]) == ["shot"]
    with pytest.raises(UserError, match=r"Raise embed\.images"):
        unlabelled_images(pack, ["other"], ["held", "shot"])


@pytest.mark.parametrize("progressive", [False, True])
def test_check_finds_a_jpeg_that_is_cut_short(project, progressive):
    path = save("data/rooms/images/train/cut.jpg", noise(200, 300), progressive=progressive)
    path.write_bytes(path.read_bytes()[:-2000])
    _, (fault,) = check_datasets(read_datasets(Path("params.yaml")))
    assert "cut.jpg cannot be read" in fault
