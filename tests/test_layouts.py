"""`c2a init --from` on folders of masks, as people and public datasets lay them out and paint them."""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageColor

from c2a.config.datasets import Dataset
from c2a.data.check import check_datasets
from c2a.data.discover import discover
from c2a.data.files import find_images
from c2a.data.formats.base import open_dataset
from c2a.data.masks import VOID
from c2a.data.sheet import TILES, Shown, choose_tiles, drawn_over
from c2a.errors import UserError
from tests.exports import CLASSES, RGB, SIZE, TRUTH, assert_truth, found, labels_of, photos, write
from tests.projects import noise, save

pytestmark = pytest.mark.usefixtures("here")
WHITE = (TRUTH > 0) * np.uint8(255)


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/image_{}.jpg", "masks/mask_{}.png"),
        ("{}_sat.jpg", "{}_mask.png"),
        ("ISIC_Training_Input/ISIC_{}.jpg", "ISIC_Training_GroundTruth/ISIC_{}_segmentation.png"),
        ("train/{}.png", "train_labels/{}_L.png"),
        ("train/{}.png", "trainannot/{}.png"),
        ("Bilder/{}.jpg", "Masken/{}.png"),
        ("original_images/{}.jpg", "label_images_semantic/{}.png"),
        ("crack_segmentation/before/{}.jpg", "crack_segmentation/after/{}.png"),
        ("{}.jpg", "{}.png"),
        ("images/a_img_{}.jpg", "masks/a_mask_{}.png"),
        ("leftImg8bit/{}_leftImg8bit.png", "gtFine/{}_gtFine_labelIds.png"),
        ("{}.jpg", "{}_lab.png"),
        ("case{0}/im{0}.tif", "case{0}/im{0}_mask.tif"),
        ("case{}/image.png", "case{}/label.png"),
        ("valves/images/{}.jpg", "valves/masks/{}.png"),
        ("a[1]/images/{}.jpg", "a[1]/masks/{}.png"),
    ],
)
def test_masks_find_their_images(image, mask):
    photos(*(f"d/{image.format(name)}" for name in "123"))
    for name, labels in zip("12", (TRUTH, TRUTH[::-1]), strict=True):
        save(f"d/{mask.format(name)}", labels)
    dataset = found()
    assert [sample.mask for sample in dataset.samples("train")][:2] == [
        f"d/{mask.format(name)}" for name in "12"
    ]
    np.testing.assert_array_equal(labels_of(dataset), [TRUTH, TRUTH[::-1]])


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("{}/x{}.jpg", "{}/x{}_mask.png"),
        ("images/{}/{}.jpg", "masks/{}/{}.png"),
        ("{}/img/{}.jpg", "{}/gt/{}.png"),
        ("{}_images/{}.jpg", "{}_masks/{}.png"),
    ],
)
def test_valid_is_scored_and_test_is_not_trained_on(image, mask):
    parts = [("train", 1), ("train", 2), ("train2", 1), ("valid", 1), ("test", 1)]
    photos(*(f"d/{image.format(*each)}" for each in parts))
    for each in parts:
        save(f"d/{mask.format(*each)}", TRUTH)
    dataset = found()
    assert sorted(each.image for each in dataset.samples("train")) == sorted(
        f"d/{image.format(*each)}" for each in parts[:3]
    )
    assert [each.mask for each in dataset.samples("val")] == [f"d/{mask.format('valid', 1)}"]


@pytest.mark.parametrize(
    ("right", "wrong", "choice"),
    [
        ("1st_manual/1_manual1.gif", "mask/1_training_mask.gif", "1st_manual"),
        ("labels/anna/1_training.png", "labels/ben/1_training.png", "anna"),
        ("gt/1_training_ids.png", "gt/1_training_color.png", "_ids"),
        ("images/1_training_1stHO.png", "images/1_training_2ndHO.png", "_1stHO"),
    ],
)
def test_two_sets_of_labels_are_named_and_one_can_be_chosen(right, wrong, choice):
    photos("d/images/1_training.tif")
    save(f"d/{right}", WHITE)
    save(f"d/{wrong}", np.roll(WHITE, 1, 0))
    with pytest.raises(UserError, match=f"{choice}.*--labels"):
        found()
    assert_truth(dataset := found(choice), truth=TRUTH > 0)
    assert len(dataset.samples("train")) == 1


def test_a_folder_of_masks_under_other_names_is_not_passed_over():
    photos("d/images/a.jpg")
    for name in ("mask/a.png", "vessels/first.png"):
        save(f"d/{name}", WHITE)
    with pytest.raises(UserError, match=r"two folders could be the labels.*: mask, vessels"):
        found()


def test_folders_side_by_side_are_classes_if_the_user_says_so():
    photos("d/images/a.jpg")
    save("d/leaf/a.png", WHITE)
    save("d/spot/a.png", TRUTH == 2)
    with pytest.raises(UserError, match=r"leaf, spot\..*--format class_folders"):
        found()
    assert_truth(open_dataset("d", Dataset(**discover(Path("d"), "class_folders")[0])))


@pytest.mark.parametrize("other", ["via_region_data.json", "a.geojson", "marks/zebra.png"])
def test_someone_with_labels_is_not_told_to_label(other):
    photos("d/a.jpg")
    save(f"d/{other}", TRUTH) if other.endswith("png") else write(f"d/{other}", {})
    with pytest.raises(UserError, match="could be paired") as error:
        found()
    assert other.split("/")[0] in str(error.value)


@pytest.mark.parametrize(
    ("name", "text", "mask"),
    [
        ("_classes.csv", "Pixel Value, Class\n0, background\n1, leaf\n2, spot", TRUTH),
        (
            "_classes.csv",
            '\ufeff"Pixel Value";"Class"\r\n"0";"background"\r\n1;leaf;\r\n\r\n2;spot\r\n',
            TRUTH,
        ),
        ("class_dict.csv", "name,r,g,b\nbackground,0,0,0\nleaf, 0, 200, 0\nspot,250,50,83\n", RGB[TRUTH]),
        ("label_colors.txt", "0 0 0 background\n0 200 0\tleaf\n250 50 83 spot", RGB[TRUTH]),
        ("class_names.txt", "_background_\r\nleaf\r\nspot", TRUTH),
    ],
)
def test_a_tools_file_names_the_classes(name, text, mask):
    photos("d/train/a.jpg")
    save("d/train/a_mask.png", mask)
    write(f"d/train/{name}", text)
    assert list(found().classes) == CLASSES
    assert_truth(found())


@pytest.mark.parametrize("folder", ["SegmentationClass", "SegmentationClassPNG"])
def test_a_voc_layout_keeps_its_own_classes(folder):
    photos("d/JPEGImages/a.jpg", "d/SegmentationClassVisualization/a.jpg")
    save(f"d/{folder}/a.png", Image.fromarray(TRUTH).convert("P"))
    assert list(found().classes) == ["class_0", "class_1", "class_2"]
    write("d/class_names.txt", "_background_\nleaf\nspot")
    assert list(found().classes) == CLASSES
    assert_truth(found())


@pytest.mark.parametrize(
    "labels",
    [
        {"background": 0, "leaf": 1, "spot": 2, "ignore": 3},
        {"0": "background", "1": "leaf", "2": "spot"},
        {"background": 0, "leaf": [1, 2], "spot": [2]},
    ],
)
def test_nnunet_names_its_classes_and_joins_its_channels(labels):
    write("d/Dataset001/dataset.json", {"labels": labels})
    for channel in range(2):
        save(f"d/Dataset001/imagesTr/case_7_000{channel}.png", noise(*SIZE)[..., channel])
    save("d/Dataset001/labelsTr/case_7.png", TRUTH)
    dataset = found()
    assert list(dataset.classes) == CLASSES
    assert_truth(dataset)
    np.testing.assert_array_equal(dataset.values(*dataset.samples("train")), noise(*SIZE)[..., :2])


@pytest.mark.parametrize("name", ["masks/{}/a.png", "Ground truth/{}/a_{}.jpg"])
def test_each_class_may_have_a_folder(name):
    photos("d/images/a.jpg", "d/images/b.jpg")
    for label, inside in (("leaf", TRUTH > 0), ("spot", TRUTH == 2)):
        save(f"d/{name.format(label, label[0])}", inside * np.uint8(255))
    assert list(found().classes) == CLASSES
    assert_truth(found())


def with_mask(pixels, name="a.png", image=None, **options):
    save("d/images/a.png", noise(*np.shape(pixels)[:2]) if image is None else image)
    save(f"d/masks/{name}", pixels, **options)


@pytest.mark.parametrize(
    "dtype", ["int8", "int16", "int32", "uint32", "int64", "uint64", "float32", "float64"]
)
def test_a_masks_numbers_may_be_of_any_type(dtype):
    with_mask(TRUTH, "a.tif")
    values, truth = TRUTH.astype(dtype), TRUTH.copy()
    if "u" not in dtype:
        values[0], truth[0] = -1, VOID
    tifffile.imwrite("d/masks/a.tif", values)
    assert_truth(found(), truth=truth)


@pytest.mark.parametrize("seed", range(8))
def test_soft_and_jpeg_masks_are_split_at_the_middle(seed):
    rng, drawn = np.random.default_rng(seed), np.zeros((120, 160), np.uint8)
    cv2.polylines(drawn, [rng.integers(0, 120, (5, 2), np.int32)], False, 255, int(rng.integers(2, 30)))
    size = tuple(rng.integers(50, 300, 2))
    soft = Image.fromarray(drawn).resize(size, int(rng.integers(1, 4))).convert(["L", "RGB"][seed // 2 % 2])
    with_mask(np.asarray(soft), name := f"a.{['png', 'jpg'][seed % 2]}")
    assert_truth(found(), truth=np.asarray(Image.open(f"d/masks/{name}").convert("L")) >= 128)


@pytest.mark.parametrize("third", [np.s_[:8, :8], np.s_[1]])
def test_a_grey_class_is_not_taken_for_a_soft_edge(third):
    mask = WHITE.copy()
    mask[third] = 100
    with_mask(mask)
    assert len(found().classes) == 3
    declared = Dataset(root="d", train={"images": "images", "masks": "masks"}, classes={"a": 0, "b": 255})
    assert "undeclared values: 100" in check_datasets({"d": declared})[1][0]


@pytest.mark.parametrize("mask", [TRUTH * 120, TRUTH, RGB[TRUTH]])
def test_other_jpeg_masks_are_refused(mask):
    with_mask(mask, "a.jpg")
    with pytest.raises(UserError, match=r"a\.jpg is a JPEG"):
        found()


@pytest.mark.parametrize("colour", [(255, 0, 0), (0, 0, 0)])
def test_a_transparent_background_is_a_class_or_is_ignored(colour):
    with_mask(np.dstack([np.full((*SIZE, 3), colour, np.uint8), WHITE // 2]))
    assert_truth(dataset := found(), truth=TRUTH > 0)
    paint = list(dataset.classes.values())[1]
    assert_truth(found(classes={"a": paint}, ignore="unpainted"), truth=np.where(TRUTH, 0, VOID))


@pytest.mark.parametrize("copy", ["colour", "grey", "grey with more contrast"])
def test_colours_may_be_painted_over_the_image(copy):
    image = noise(*SIZE) if copy == "colour" else noise(*SIZE)[..., :1].repeat(3, 2) // 2
    with_mask(np.where(TRUTH[..., None], RGB[TRUTH], image * (1 + ("contrast" in copy))), image=image)
    assert_truth(found())


def test_many_grey_classes_over_a_grey_image_are_no_copy_of_it():
    labels = np.arange(40, dtype=np.uint8)[None].repeat(30, 0).repeat(3, 1)
    with_mask(np.dstack([labels] * 3), image=noise(30, 120)[..., 0])
    assert_truth(found(), truth=labels)


def test_a_rare_colour_is_a_class_and_blends_and_specks_are_not():
    mask = np.array(Image.fromarray(RGB[TRUTH]).resize((600, 450), Image.Resampling.NEAREST))
    mask = cv2.blur(mask, (3, 3))
    mask[3:6, 3:7], mask[440, 9], mask[0, :50] = (0, 0, 255), (9, 9, 9), (7, 0, 7)
    with_mask(mask)
    dataset = found()
    assert sorted(dataset.colours) == ["#000000", "#0000FF", "#00C800", "#FA3253"]
    assert (labels_of(dataset)[0] == dataset.colours.index("#0000FF")).sum() == 12


def test_loops_of_links_multiply_nothing():
    photos("d/images/a.jpg", "d/images/sub/b.jpg", "elsewhere/c.jpg")
    save("d/masks/a.png", TRUTH)
    for link, target in [
        ("d/images/self", "."),
        ("d/images/up", ".."),
        ("d/images/again", "sub"),
        ("d/images/far", "../../elsewhere"),
        ("elsewhere/back", "../d/images"),
        ("d/images/nowhere", "nowhere"),
    ]:
        Path(link).symlink_to(target)
    assert find_images("d/images") == ["d/images/a.jpg", "d/images/far/c.jpg", "d/images/sub/b.jpg"]
    assert len(found().samples("train")) == 3
    assert len(found(train={"images": "**/images", "masks": "**/masks"}).samples("train")) == 3


def test_a_name_that_is_not_utf8_is_spelled_out():
    name = os.fsdecode(b"caf\xe9")
    try:
        photos(f"d/images/{name}.png")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    save(f"d/masks/{name}.png", TRUTH)
    assert [sample.name for sample in found().samples("train")] == ["caf\\xe9.png"]


def test_check_draws_the_labels_and_init_points_to_that():
    with_mask(RGB[TRUTH], image=np.full((*SIZE, 3), 100, np.uint8))
    declared, notes = discover(Path("d"))
    check_datasets({"mine": Dataset(**declared)}, Path("d/sheets"))
    sheet = np.asarray(Image.open("d/sheets/mine.png"))
    assert (abs(sheet - (40 + 0.6 * RGB[2])).max(2) < 2).sum() > 2000
    assert "`c2a check` draws the labels" in notes[-1] and discover(Path("d"))[0] == declared


def test_the_sheet_shows_a_hairline_and_every_class():
    labels = np.zeros((3000, 3000), np.uint8)
    labels[1501] = 1
    picture = np.asarray(drawn_over(Image.new("RGB", (300, 300)), labels, ["#000000", "#FF0000"]))
    assert (picture[150] == 0.6 * np.array(ImageColor.getrgb("red"))).all()
    classes = {Shown("train", number): frozenset({0, 1} if number == 41 else {0}) for number in range(99)}
    assert Shown("train", 41) in choose_tiles(classes) and len(set(choose_tiles(classes))) == TILES
