"""Small trees in the papers' datasets' own formats."""

import os
import struct

import cv2
import h5py
import numpy as np
from PIL import Image
from scipy.io import savemat

from tests.projects import noise, save

HEIGHT, WIDTH = 40, 64


def stripes(*values, dtype=np.uint8):
    """A mask whose columns take the values in turn, from left to right."""
    return np.array(values, dtype)[np.arange(WIDTH) * len(values) // WIDTH][None].repeat(HEIGHT, 0)


def photo(path, seed):
    return save(path, noise(HEIGHT, WIDTH, seed))


def gta5(root, count=4):
    for number in range(1, count + 1):
        photo(root / f"images/{number:05}.png", number)
        mask = Image.fromarray(stripes(7, 26, 34, 23))
        mask.putpalette([0, 0, 142] * 256)  # one colour for several ids
        save(root / f"labels/{number:05}.png", mask)


def synthia(root, count=4):
    (root / "GT/LABELS").mkdir(parents=True)
    for number in range(count):
        photo(root / f"RGB/{number:07}.png", 100 + number)
        classes = stripes(22, 8, 0, 1, dtype=np.uint16)
        cv2.imwrite(
            str(root / f"GT/LABELS/{number:07}.png"), np.dstack([0 * classes, classes + 900, classes])
        )


def cityscapes(root, each=2, apart=False):
    images, masks = (
        root / f"{name}_trainvaltest" / name if apart else root / name for name in ("leftImg8bit", "gtFine")
    )
    for seed, (split, city) in enumerate([("train", "aachen"), ("train", "ulm"), ("val", "lindau")]):
        for number in range(each):
            prefix = f"{split}/{city}/{city}_{number:06}_000019"
            photo(images / f"{prefix}_leftImg8bit.png", 200 + 10 * seed + number)
            save(masks / f"{prefix}_gtFine_labelIds.png", stripes(7, 26, 4, 23))
            for other in ("color", "instanceIds", "labelTrainIds"):
                save(masks / f"{prefix}_gtFine_{other}.png", stripes(11))


def sunrgbd(root, count=4, classes=13):
    for split, images in (("train", count), ("test", 2)):
        for number in range(1, images + 1):
            image = root / f"SUNRGBD-{split}_images/img-{number:06}.jpg"
            mask = root / f"{split}13labels/img13labels-{number:06}.png"
            values = (12, 5, 0, 1) if split == "train" else (4, 5, 0, 1)
            if classes == 37:
                mask = root / f"sunrgbd_train_test_labels/img-{number + 5050 * (split == 'train'):06}.png"
                values = (1, 2, 0, 4) if split == "train" else (5, 2, 0, 4)
            if number <= 8:
                first = photo(image, 300 + number + 50 * (split == "test")), save(mask, stripes(*values))
            else:
                for source, copy in zip(first, (image, mask), strict=True):
                    os.link(source, copy)


def nyuv2(root):
    root.mkdir(parents=True)
    with h5py.File(root / "nyu_depth_v2_labeled.mat", "w", userblock_size=512) as file:
        file["images"] = np.stack([noise(HEIGHT, WIDTH, 400 + number).T for number in range(3)])
        file["labels"] = np.stack([stripes(894, 1, 0, 2 + number, dtype=np.uint16).T for number in range(3)])
    mapping = np.full((1, 894), 40)
    mapping[0, [893, 0, 1, 2, 3]] = 1, 2, 4, 5, 6
    savemat(root / "classMapping40.mat", {"mapClass": mapping})
    savemat(root / "splits.mat", {"trainNdxs": [[1], [3]], "testNdxs": [[2]]})


def field(number, value):
    if isinstance(value, int):
        return bytes([number << 3, value])
    assert len(value) < 128
    return bytes([number << 3 | 2, len(value)]) + value


def scenenet(root):
    def trajectory(path, last):
        instances = [(0, b"", 1), (1, b"04546855", 2), (2, b"03365592", 2), (3, last, 5)]
        body = b"".join(
            field(2, field(1, id) + field(2, wordnet) + field(4, kind)) for id, wordnet, kind in instances
        )
        return field(1, body + field(4, path) + bytes([9 << 3 | 5]) + struct.pack("f", 1))

    (root / "train_protobufs").mkdir(parents=True)
    index = trajectory(b"0/8", b"03211117") + trajectory(b"0/7", b"02818832")
    (root / "train_protobufs/scenenet_rgbd_train_0.pb").write_bytes(index)
    (root / "scenenet_rgbd_val.pb").write_bytes(index)
    rows = [
        "wnid name class",
        "4546855 wall Wall",
        "3365592 floor Floor",
        "2818832 bed Bed",
        "3211117 display TV",
    ]
    (root / "wnid_to_class.txt").write_text("\n".join(rows))
    for seed, name in enumerate(["train/0/7", "train/0/8", "val/0/7"]):
        for frame in (0, 25):
            photo(root / name / f"photo/{frame}.jpg", 500 + seed + frame)
            save(
                root / name / f"instance/{frame}.png", stripes(1, 2, 0 if frame else 300, 3, dtype=np.uint16)
            )


WRITERS = {each.__name__: each for each in (gta5, synthia, cityscapes, sunrgbd, nyuv2, scenenet)}


def write_all(data, rooms=8):
    for name, write in WRITERS.items():
        write(data / name, **{"sunrgbd": {"count": rooms}, "cityscapes": {"each": 5}}.get(name, {}))
