"""Scientific images: bands, stacks, and the range of their values."""

from pathlib import Path

import numpy as np
import pytest
import tifffile

from c2a.config.datasets import Dataset
from c2a.data.images import as_rgb, read_image, read_values, slices, upright_shape
from c2a.data.intensity import Intensity
from c2a.data.records import find_intensity, read_records
from c2a.errors import UserError
from c2a.hashing import Hashes
from tests.exports import SIZE, TRUTH, found, labels_of

pytestmark = pytest.mark.usefixtures("here")
GREY = {"photometric": "minisblack"}
# The order in which each writer stores depth, bands, rows and columns.
WRITERS = {
    "ImageJ": ("ZCYX", {"imagej": True, "metadata": {"axes": "ZCYX"}}),
    "ImageJ, one page": (
        "ZCYX",
        {"imagej": True, "truncate": True, "byteorder": ">", "metadata": {"axes": "TCYX"}},
    ),
    "OME": ("CZYX", {"ome": True, "compression": "lzw", "metadata": {"axes": "CZYX"}, **GREY}),
    "GDAL, by pixel": (
        "ZYXC",
        {"planarconfig": "contig", "compression": "zlib", "predictor": True, "metadata": None, **GREY},
    ),
    "GDAL, by plane": ("ZCYX", {"planarconfig": "separate", "tile": (16, 16), "metadata": None, **GREY}),
    "an array": ("ZYXC", GREY),
}


def write_tiff(path, values, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, values, **options)


def intensity_of(dataset):
    return find_intensity(dataset, Hashes(Path("hashes.json")))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("writer", WRITERS)
def test_every_layout_gives_the_same_slices(writer, seed):
    rng, (axes, options) = np.random.default_rng(seed), WRITERS[writer]
    shape = (1 + seed % 2 * 2, rng.integers(2, 7), *rng.integers(17, 40, 2))
    wanted = rng.integers(0, 250, shape).astype(["uint16", "float32", "uint8", "uint16"][seed])
    write_tiff("a.tif", wanted.transpose(["ZCYX".index(axis) for axis in axes]), **options)
    np.testing.assert_array_equal(
        [read_values(place) for place in slices("a.tif")], np.moveaxis(wanted, 1, 3)
    )
    assert upright_shape("a.tif") == shape[2:]


def test_planes_of_deep_rgb_are_colours_and_a_preview_is_no_slice():
    wanted = np.random.default_rng(0).integers(0, 256, (*SIZE, 3))
    with tifffile.TiffWriter("a.tif") as file:
        file.write(
            np.moveaxis(wanted * 257, 2, 0).astype(np.uint16), photometric="rgb", planarconfig="separate"
        )
        file.write(np.zeros((4, 5), np.uint8))
    np.testing.assert_array_equal(read_image("a.tif"), wanted)


@pytest.mark.parametrize("kept", [0, 6, 200, 1500])
def test_a_tiff_that_is_cut_short_is_named(kept):
    write_tiff("a.tif", np.ones(SIZE, np.uint16))
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:kept])
    with pytest.raises(UserError, match=r"a\.tif cannot be read"):
        read_image("a.tif")


def test_a_stack_is_an_image_a_slice():
    masks = np.stack([np.roll(TRUTH, shift, 1) for shift in range(5)])
    write_tiff("d/images/a.tif", masks * np.uint8(100))
    write_tiff("d/images/b.tif", masks[:2] + 1)
    write_tiff("d/masks/a.tif", masks.astype(np.int64), compression="zlib")
    dataset = found()
    samples = dataset.samples("train")
    assert [sample.name for sample in samples[4:]] == ["a.tif::5", "b.tif::1", "b.tif::2"]
    np.testing.assert_array_equal(labels_of(dataset), masks)
    np.testing.assert_array_equal([dataset.image(each)[..., 0] for each in samples[:5]], masks * 100)
    assert len({each.image for each in read_records(dataset, "train", Hashes(Path("h"))).values()}) == 7
    with pytest.raises(UserError, match=r"a\.tif is a stack of 5 slices"):
        as_rgb("d/images/a.tif")
    write_tiff("d/masks/a.tif", masks[:2])
    with pytest.raises(UserError, match=r"has 5 slices, but d/masks/a\.tif has 2"):
        found()


def test_bands_that_hold_more_than_noise_are_chosen_unless_they_are_declared():
    pages = np.random.default_rng(0).integers(0, 30, (6, *SIZE), np.uint8)
    pages[4] += TRUTH * 100
    write_tiff("d/images/a.tif", pages)
    write_tiff("d/masks/a.tif", TRUTH)
    assert intensity_of(found()) == Intensity((1, 2, 5), None)
    dataset = found(bands=[6, 5])
    image = dataset.image(*dataset.samples("train"), intensity_of(dataset))
    np.testing.assert_array_equal(image, np.dstack(pages[[5, 4, 4]]))
    np.testing.assert_array_equal(as_rgb("d/images/a.tif", intensity_of(dataset)), image)
    with pytest.raises(UserError, match="has no band 6"):
        as_rgb(image, intensity_of(dataset))
    with pytest.raises(ValueError, match="counted from 1"):
        Dataset(format="voc", bands=[0, 1, 2])


@pytest.mark.parametrize(
    ("dtype", "low", "high", "odd", "tag"),
    [
        ("uint16", 100, 900, 65535, None),
        ("int16", -1000, -200, -32768, None),
        ("float32", -0.02, 0.01, -3.4e38, "-3.4e38"),
        ("float64", 1e5, 3e5, np.nan, "nan"),
        ("float32", 0, 1, np.inf, None),
    ],
)
@pytest.mark.parametrize("spoilt", [np.s_[0, 0], np.s_[:4]])
def test_hot_and_missing_pixels_do_not_move_the_range(dtype, low, high, odd, tag, spoilt):
    images = [
        (low + (high - low) * (TRUTH + np.random.default_rng(seed).random(SIZE)) / 3).astype(dtype)
        for seed in range(3)
    ]
    ranges = []
    for _ in range(2):
        for number, image in enumerate(images):
            write_tiff(f"d/images/{number}.tif", image, extratags=[(42113, "s", 0, tag)] if tag else [])
            write_tiff(f"d/masks/{number}.tif", TRUTH)
        ranges.append(intensity_of(dataset := found()))
        images[0][spoilt] = odd
    assert ranges[0] == ranges[1]
    seen = dataset.image(dataset.samples("train")[0], ranges[1])
    assert seen[TRUTH == 2].mean() - seen[5:][TRUTH[5:] == 0].mean() > 130
    np.testing.assert_array_equal(as_rgb(images[0], ranges[1])[5:], seen[5:])


def test_a_declared_range_is_used_and_8_bit_exports_pass_a_deep_one():
    values = np.array([[-5, 0, 10, 99]], np.float32)
    assert as_rgb(values, Intensity(range=(-5, 10)))[0, :, 0].tolist() == [0, 85, 255, 255]
    assert as_rgb(np.uint8([[7, 50]]), Intensity(range=(0, 4095)))[0, :, 0].tolist() == [7, 50]
    assert as_rgb(np.uint8([[0, 50]]), Intensity(range=(0, 50)))[0, :, 0].tolist() == [0, 255]
