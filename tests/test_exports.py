"""Labelling tools' exports, and `c2a init --from` on them."""

import base64
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as run_lengths
from typer.testing import CliRunner

from c2a.cli import app
from c2a.config.datasets import Dataset
from c2a.config.params import read_datasets
from c2a.data.formats.base import open_dataset
from c2a.data.masks import VOID
from c2a.errors import UserError
from tests.exports import CLASSES, RGB, SIZE, TRUTH, write
from tests.projects import noise, save


def coco(file_names, spot="polygon", ids=(3, 7)):
    counts = np.diff([0, *np.flatnonzero(np.diff((TRUTH == 2).T.ravel())) + 1, TRUTH.size]).tolist()
    packed = run_lengths.encode(np.asfortranarray(TRUTH == 2))["counts"].decode()
    forms = {
        "polygon": [[10, 10, 20, 10, 20, 15, 10, 15]],
        "plain": {"size": SIZE, "counts": counts},
        "packed": {"size": SIZE, "counts": packed},
    }
    shapes = zip(ids[::-1], (forms[spot], [[4, 5, 30, 5, 30, 25, 4, 25]]), strict=True)
    return {
        "categories": [
            {"id": 99, "name": "parent"},
            {"id": ids[0], "name": "leaf"},
            {"id": ids[1], "name": "spot"},
        ],
        "images": [
            {"id": at, "file_name": name, "height": 30, "width": 40} for at, name in enumerate(file_names)
        ],
        "annotations": [
            {"image_id": 0, "category_id": each, "segmentation": shape} for each, shape in shapes
        ],
    }


def cvat_coco():
    write("d/annotations/instances_default.json", coco(["a.jpg", "b.jpg"], "plain"))
    return "d/images/default/a.jpg", "d/images/default/b.jpg"


def roboflow():
    write("d/train/_annotations.coco.json", coco(["a.jpg", "b.jpg"], "packed"))
    for split in ("valid", "test"):
        write(f"d/{split}/_annotations.coco.json", coco(["a.jpg"]))
        save(f"d/{split}/a.jpg", noise(*SIZE, 5))
    return "d/train/a.jpg", "d/train/b.jpg"


def label_studio():
    write("d/result.json", coco(["..\\..\\media\\upload\\1\\a%20b.jpg"], ids=(0, 1)))
    return "d/images/a b.jpg", "d/images/b.jpg"


def labelme_file(*shapes, name="..\\pictures\\a.jpg"):
    return {"imagePath": name, "imageHeight": 30, "imageWidth": 40, "shapes": list(shapes)}


def labelme():
    leaf = {"label": "leaf", "points": [[4, 5], [29, 5], [29, 24], [4, 24]]}
    spot = {"label": "spot", "points": [[19, 10], [10, 14]], "shape_type": "rectangle"}
    write("d/labels/a.json", labelme_file(leaf, spot))
    return "d/pictures/a.jpg", "d/pictures/b.jpg"


def cvat_voc():
    write(
        "d/labelmap.txt",
        "\ufeff# label:color_rgb:parts:actions\r\n"
        "background:0,0,0::\r\nleaf:0,200,0::\r\nspot:250,50,83::\r\n",
    )
    write("d/ImageSets/Segmentation/default.txt", "a b\nb\n")
    save("d/SegmentationClass/a b.png", RGB[TRUTH])
    save("d/SegmentationClass/b.png", RGB[0 * TRUTH])
    return "d/JPEGImages/a b.jpg", "d/JPEGImages/b.jpg"


def init(*options):
    result = CliRunner().invoke(app, ["init", ".", "--from", "d", *options], catch_exceptions=False)
    return open_dataset("mine", read_datasets(Path("params.yaml"))["mine"]), result.output


@pytest.mark.parametrize("export", [cvat_coco, roboflow, label_studio, labelme, cvat_voc])
def test_an_export_is_declared_and_read(here, export):
    images = export()
    for path in images:
        save(path, noise(*SIZE))
    dataset, said = init()
    labelled, unlabelled = dataset.samples("train")
    assert list(dataset.classes) == CLASSES and "2 images, 1 labelled" in said
    assert (labelled.image, unlabelled.image, unlabelled.mask) == (*images, None)
    np.testing.assert_array_equal(dataset.labels(labelled)[0], TRUTH)
    assert dataset.splits == (["train", "val"] if export is roboflow else ["train"])


def only_labels(**keys):
    dataset = open_dataset("d", Dataset(root="d", **keys))
    return dataset.labels(dataset.samples("train")[0])[0]


def test_classes_merge_labels_and_uncovered_pixels_can_be_void(here):
    for path in cvat_coco():
        save(path, noise(*SIZE))
    labels = only_labels(format="coco", classes={"plant": ["leaf", "spot"]}, uncovered="void")
    np.testing.assert_array_equal(labels, np.where(TRUTH, 0, VOID))
    with pytest.raises(UserError, match=r"has the label 'spot'\. Add it to datasets\.d\.classes"):
        only_labels(format="coco", classes=["leaf"])


def test_boxes_alone_are_refused(here):
    document = coco(["a.jpg"])
    write(
        "d/a.json",
        document | {"annotations": [each | {"segmentation": []} for each in document["annotations"]]},
    )
    with pytest.raises(UserError, match="only boxes"):
        only_labels(format="coco")


@pytest.mark.parametrize("value", [None, float("nan"), 1e12])
def test_a_broken_coordinate_is_refused(here, value):
    save("d/a.jpg", noise(*SIZE))
    document = coco(["a.jpg"])
    document["annotations"][0]["segmentation"][0][0] = value
    drawn = labelme_file({"label": "a", "points": [[value, 1], [5, 1], [5, 5]]})
    for kind, content in (("coco", document), ("labelme", drawn)):
        write("d/a.json", content)
        with pytest.raises(UserError, match=r"d/a\.json.* has a broken.*coordinate"):
            only_labels(format=kind)


def test_an_unknown_kind_of_shape_is_not_passed_over(here):
    save("d/a.jpg", noise(*SIZE))
    write("d/a.json", labelme_file({"label": "a", "shape_type": "blob", "points": [[1, 1]]}))
    with pytest.raises(UserError, match="no shape_type 'blob'"):
        only_labels(format="labelme")


def test_coco_drawn_without_the_exif_rotation_is_turned(here):
    exif = Image.Exif()
    exif[274] = 6
    save("d/a.jpg", noise(*SIZE), exif=exif)
    write("d/a.json", coco(["a.jpg"]))
    np.testing.assert_array_equal(only_labels(format="coco"), np.rot90(TRUTH, -1))


def test_labelmes_circles_masks_and_ignore(here):
    save("d/a.jpg", noise(*SIZE))
    Image.fromarray(np.eye(3, dtype=np.uint8)).save(stored := io.BytesIO(), "PNG")
    shapes = [
        {"label": "a", "shape_type": "circle", "points": [[35, 15], [35, 25]]},
        {
            "label": "b",
            "shape_type": "mask",
            "points": [[1, 2], [3, 4]],
            "mask": base64.b64encode(stored.getvalue()).decode(),
        },
        {"label": "__ignore__", "shape_type": "rectangle", "points": [[35, 15], [35, 15]]},
        {"label": "a", "points": [[-9, -9], [-5, -9], [-5, -5]]},
    ]
    write("d/a.json", labelme_file(*shapes, name="the old name.jpg"))
    labels = only_labels(format="labelme")
    distance = np.hypot(*(np.indices(SIZE) - np.array([15, 35])[:, None, None]))
    assert (labels[(distance > 0) & (distance < 9.5)] == 1).all() and not (labels[distance > 11] == 1).any()
    assert np.argwhere(labels == 2).tolist() == [[2, 1], [3, 2], [4, 3]] and labels[15, 35] == VOID


def test_pascal_voc_is_read_by_index(here):
    for split, name in (("train", "a"), ("val", "b")):
        save(f"d/JPEGImages/{name}.jpg", noise(*SIZE))
        save(
            f"d/SegmentationClass/{name}.png",
            Image.fromarray(np.where(TRUTH == 2, 255, 15 * TRUTH)).convert("P"),
        )
        write(f"d/ImageSets/Segmentation/{split}.txt", name)
    write("d/ImageSets/Segmentation/trainval.txt", "a\nb")
    dataset, _ = init()
    assert [len(dataset.samples(split)) for split in dataset.splits] == [1, 1]
    assert np.unique(dataset.labels(dataset.samples("val")[0])[0]).tolist() == [0, 15, VOID]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{}.jpg", "masks/{}.png"),
        ("My photos/{}.JPG", "Ground Truth/{}_mask.png"),
        ("{}.jpg", "{}_mask.png"),
        ("{}.jpg", "labels/{}.jpg.png"),
        ("Tile {}/images/x.jpg", "Tile {}/masks/x.png"),
        ("img_dir/train/{}.jpg", "ann_dir/train/{}.png"),
        ("train_images/{}.jpg", "train_masks/{}.png"),
    ],
)
@pytest.mark.parametrize("coloured", [False, True])
def test_a_folders_layout_and_classes_are_found(here, image, mask, coloured):
    for name in "12":
        save(Path("d", image.format(name)), noise(*SIZE))
        save(Path("d", mask.format(name)), RGB[TRUTH] if coloured else TRUTH)
    dataset, _ = init()
    samples = dataset.samples("train")
    assert len(samples) == 2
    for sample in samples:
        np.testing.assert_array_equal(dataset.labels(sample)[0], TRUTH)


def test_ambiguous_data_names_the_choices(here):
    for path in (*labelme(), *cvat_coco()):
        save(path, noise(*SIZE))
    with pytest.raises(UserError, match="--format coco or --format labelme"):
        init()
    assert not Path("params.yaml").exists()
    assert init("--format", "labelme")[0].declared.format == "labelme"


def test_two_folders_of_masks_are_named(here):
    for folder in ("images", "masks", "old_masks"):
        save(f"d/{folder}/a.png", TRUTH)
    with pytest.raises(UserError, match="several folders hold masks of d/images: masks, old_masks"):
        init()
