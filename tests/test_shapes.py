"""YOLO, CVAT and Label Studio, and the shapes of every drawn format."""

import base64
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as run_lengths

from c2a.data.records import read_records
from c2a.data.shapes import decoded, polygons
from c2a.errors import UserError
from c2a.hashing import Hashes
from tests.exports import CLASSES, SIZE, TRUTH, assert_truth, found, labels_of, photos, write
from tests.projects import save
from tests.test_exports import coco, labelme_file

pytestmark = pytest.mark.usefixtures("here")
LEAF = np.array([[4, 5], [30, 5], [30, 25], [4, 25]]) / SIZE[::-1]
YOLO = f"1 0.375 {12.5 / 30} 0.25 {5 / 30}\n0 {' '.join(map(str, LEAF.ravel()))}\n"


@pytest.mark.parametrize("seed", range(20))
def test_a_polygon_in_its_window_is_pycocotools_polygon(seed):
    rng = np.random.default_rng(seed)
    points = rng.integers(-40, 160, (rng.integers(3, 9), 2)) / 5 + rng.integers(0, 20, 2)
    region, drawn = polygons([points], SIZE), np.zeros(SIZE, bool)
    drawn[region.window] = region.inside
    wanted = decoded(run_lengths.frPyObjects([points.ravel().tolist()], *SIZE)[0])
    assert (drawn != wanted).sum() <= 2 or not wanted.any()


@pytest.mark.parametrize(
    ("image", "labels", "files"),
    [
        (
            "images/{}",
            "labels/{}",
            {"x.yaml": "path: C:\\x\ntrain: images\\train\nval: images/val\nnames:\n  0: leaf\n  1: spot"},
        ),
        (
            "{}/images",
            "{}/labels",
            {"data.yaml": "train: ../train/images\nval: ../val/images\nnames: ['leaf', 'spot']"},
        ),
        (
            "images/{}",
            "labels/{}",
            {
                "data.yaml": "train: t.txt\nnames: [leaf, spot]",
                "t.txt": "data/images/train/a.jpg\n./images/train/b.jpg",
            },
        ),
        ("obj_{}_data", "obj_{}_data", {"obj.names": "leaf\r\nspot\r\n"}),
        ("{}/images", "{}/labels", {"classes.txt": "\ufeffleaf\nspot\n\n"}),
    ],
)
def test_yolo_is_read_in_each_tools_layout(image, labels, files):
    photos(
        *(
            f"d/{image.format(split)}/{name}.jpg"
            for split, name in [("train", "a"), ("train", "b"), ("val", "c"), ("test", "e")]
        )
    )
    for split, name in [("train", "a"), ("val", "c"), ("test", "e")]:
        write(f"d/{labels.format(split)}/{name}.txt", YOLO.replace("\n", "\r\n"), "utf-8-sig")
    for name, text in files.items():
        write(f"d/{name}", text)
    dataset = found()
    assert list(dataset.classes) == CLASSES
    assert [len(dataset.samples(split)) for split in dataset.splits] == [2, 1]
    assert_truth(dataset)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("0 4 5 30 5 30 25", "from 0 to 1"),
        ("0 .1 .1 .5 .1 .5 .5 .93", "no confidence"),
        ("7 .1 .1 .5 .1 .5 .5", "class 7"),
        ("0 .5 .5 .2 .2", "only boxes"),
    ],
)
def test_a_wrong_yolo_line_is_named(line, words):
    photos("d/images/a.jpg")
    write("d/classes.txt", "leaf")
    write("d/labels/a.txt", line)
    with pytest.raises(UserError, match=rf"a\.txt .*{words}"):
        found()


def cvat(shapes, more=""):
    image = f'<image id="0" name="x/a.jpg" subset="Train" width="40" height="30">{shapes}</image>'
    write(
        "d/annotations.xml", f'<?xml version="1.0" encoding="utf-8"?><annotations>{image}{more}</annotations>'
    )
    photos("d/images/Train/x/a.jpg", "d/images/Validation/x/a.jpg")
    return found()


def test_cvat_follows_its_layers_and_subsets():
    leaf = '<box label="leaf" xtl="7" ytl="2" xbr="27" ybr="28" rotation="90" z_order="-1"/>'
    spot = f'<mask label="spot" left="9" top="10" width="11" height="5" rle="1, 10{", 1, 10" * 4}"/>'
    val = f'<image name="x/a.jpg" subset="Validation" width="40" height="30">{leaf}</image>'
    dataset = cvat(spot + leaf + '<tag label="sunny"/>', val)
    assert_truth(dataset)
    assert dataset.samples("val")[0].image == "d/images/Validation/x/a.jpg"


def test_cvats_video_tracks_label_their_frames():
    photos(*(f"d/images/frame_00000{number}.PNG" for number in range(3)))
    shape = '<polygon frame="{}" outside="{}" points="4,5;30,5;30,25;4,25"/>'.format
    write(
        "d/annotations.xml",
        f'<annotations><track label="leaf">{shape(1, 0)}{shape(2, 1)}</track></annotations>',
    )
    dataset = found()
    assert [bool(sample.mask) for sample in dataset.samples("train")] == [False, True, False]
    assert_truth(dataset, truth=TRUTH > 0)


def test_lines_points_and_slivers_cover_pixels(caplog):
    dataset = cvat(
        '<polyline label="a" points="0,3;39,3"/><points label="b" points="6,20;33,20"/>'
        '<polygon label="c" points="15,28.1;25,28.1;25,28.2"/>'
        '<ellipse label="d" cx="20" cy="17" rx="6" ry="3"/>'
        '<box label="e" xtl="50" ytl="0" xbr="60" ybr="5"/>'
    )
    counts = np.bincount(labels_of(found(line_width=3))[0].ravel())
    assert (
        counts[1] == 3 * 40 and 10 <= counts[2] <= 18 and counts[3] >= 10 and abs(counts[4] - np.pi * 18) < 4
    )
    assert (labels_of(dataset)[0] == 1).sum() > 2 * counts[1]
    assert "'e' lies outside the image" in caplog.text
    assert set(np.unique(labels_of(found(classes=["c", "d"])))) == {0, 1, 2}
    assert "has the label 'a'" in caplog.text


def region(kind, label, **value):
    return {"type": kind, "original_width": 40, "original_height": 30, "value": {kind: [label], **value}}


POLYGON = region("polygonlabels", "leaf", points=(100 * LEAF).tolist())
TURNED_BOX = region("rectanglelabels", "spot", x=50, y=100 / 3, width=12.5, height=100 / 3, rotation=90)
UPLOAD = "/data/upload/3/0a1b2c3d-my_photo.jpg"


def task(*results, image=UPLOAD, key="annotations"):
    annotations = [{"result": each} for each in results]
    return {
        "id": 1,
        "data": {"photo": image},
        key: [*annotations, {"result": [POLYGON], "was_cancelled": True}],
    }


@pytest.mark.parametrize(
    "document",
    [
        [task([TURNED_BOX, POLYGON, {"type": "choices", "value": {"choices": ["dry"]}}])],
        task(
            [POLYGON, TURNED_BOX],
            image="/data/local-files/?d=x/my%20photo.jpg",
            key="completions",
        ),
        [task([POLYGON, TURNED_BOX], image="https://example.org/my%20photo.jpg?signature=a/b")],
        [
            task(
                [
                    TURNED_BOX,
                    {
                        "id": "r",
                        "type": "polygon",
                        "original_width": 40,
                        "value": {"points": POLYGON["value"]["points"]},
                    },
                    {"id": "r", "type": "labels", "value": {"labels": ["leaf"]}},
                ]
            )
        ],
        [
            {
                "id": 1,
                "image": UPLOAD,
                "annotation_id": 4,
                "label": [each["value"] | {"original_width": 40} for each in (POLYGON, TURNED_BOX)],
            }
        ],
    ],
)
def test_label_studios_json_is_read(document):
    photos("d/my photo.jpg", "d/other.jpg")
    write("d/project-3.json", document)
    assert_truth(found())


def test_two_annotations_of_one_task_are_a_fault_until_one_is_the_ground_truth():
    photos("d/my photo.jpg")
    write("d/project.json", [document := task([POLYGON], [POLYGON, TURNED_BOX])])
    with pytest.raises(UserError, match=r"my photo\.jpg has different labels.*ground truth"):
        found()
    document["annotations"][1]["ground_truth"] = True
    write("d/project.json", [document])
    assert_truth(found())


def test_brush_files_need_the_json_that_names_their_images():
    photos("d/images/my photo.jpg")
    save("d/task-1-annotation-9-by-me@x.org-tag-leaf-0.png", (TRUTH > 0) * np.uint8(255))
    np.save("d/task-1-annotation-9-by-me@x.org-tag-spot-0.npy", (TRUTH == 2) * np.uint8(255))
    with pytest.raises(UserError, match="Export the project as JSON too"):
        found()
    write("d/project.json", [task()])
    assert_truth(found())


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_label_studios_coco_lands_on_the_upright_photo(orientation):
    exif, stored = Image.Exif(), SIZE[::-1] if orientation > 4 else SIZE
    exif[274] = orientation
    save("d/images/a.jpg", np.zeros((*stored, 3), np.uint8), exif=exif)
    document = coco(["images/a.jpg"]) | {"info": {"contributor": "Label Studio"}}
    document["images"][0] |= {"height": stored[0], "width": stored[1]}
    document["annotations"][0] |= {"segmentation": [], "bbox": [10, 10, 10, 5]}
    document["annotations"][1]["segmentation"] = [(LEAF * stored[::-1]).ravel().tolist()]
    write("d/result.json", document)
    assert_truth(found())


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("valves", "train"),
        ("latest", "train"),
        ("instances_val2017", "val"),
        ("Validation/x", "val"),
        ("trainval", "train"),
        ("my test", None),
    ],
)
def test_a_split_is_a_whole_word(name, split):
    photos("d/images/a.jpg", "d/images/b.jpg")
    write("d/first.json", coco(["a.jpg"]))
    write(f"d/{name}.json", coco(["b.jpg"]))
    dataset = found()
    assert [
        each for each in dataset.splits for sample in dataset.samples(each) if "b.jpg" in sample.name
    ] == [split] * bool(split)


def test_two_files_that_label_one_image_are_a_choice():
    photos("d/a.jpg")
    write("d/anna.json", coco(["a.jpg"]))
    write("d/ben.json", coco(["a.jpg"], ids=(7, 3)) | {"annotations": coco(["a.jpg"])["annotations"][:1]})
    with pytest.raises(UserError, match=r"different labels in d/anna\.json.* and d/ben\.json.*--labels"):
        found()
    assert_truth(found("anna"))


def test_an_embedded_image_keeps_its_hash_and_background_makes_a_hole():
    photos("a.png")
    leaf = {"label": "leaf", "points": [[4, 5], [29, 24]], "shape_type": "rectangle"}
    hole = {"label": "_background_", "points": [[10, 10], [19, 14]], "shape_type": "rectangle"}
    records = []
    for shapes in ([leaf], [leaf, hole]):
        write(
            "d/a.json",
            labelme_file(*shapes) | {"imageData": base64.b64encode(Path("a.png").read_bytes()).decode()},
        )
        records += read_records(dataset := found(), "train", Hashes(Path("hashes.json"))).values()
    assert records[0].image == records[1].image and records[0].mask != records[1].mask
    np.testing.assert_array_equal(dataset.image(dataset.samples("train")[0]), Image.open("a.png"))
    assert_truth(dataset, truth=TRUTH == 1)


def test_labelmes_converted_folders_each_number_their_own_classes():
    photos("d/a_json/img.png", "d/b_json/img.png", "d/a_json/label_viz.png")
    for name, order in (("a", [0, 1, 2]), ("b", [0, 2, 1])):
        save(f"d/{name}_json/label.png", np.array(order, np.uint8)[TRUTH])
        write(
            f"d/{name}_json/label_names.txt", "\n".join(["_background_", *(CLASSES[at] for at in order[1:])])
        )
    assert len(found().samples("train")) == 2
    assert_truth(found(), 2)


def test_another_encoding_is_named():
    photos("d/a.jpg")
    write("d/a.json", '{"imagePath": "a.jpg", "shapes": [{"label": "叶子", "points": [[1, 1]]}]}', "gbk")
    with pytest.raises(UserError, match=r"a\.json is not UTF-8"):
        found()


def test_the_key_of_the_masks_follows_what_each_class_means():
    photos("d/a.jpg")
    write("d/a.json", coco(["a.jpg"]))
    orders = ({"soil": "leaf", "plant": "spot"}, {"plant": "leaf", "soil": "spot"})
    assert len({found(classes=classes, uncovered="soil").mask_key for classes in orders}) == 2
