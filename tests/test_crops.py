"""Images and masks stay aligned through views and crops, and the labels choose how they are cut."""

from functools import partial

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

from c2a.config.sections import Augment
from c2a.data import affine
from c2a.data.augment import crop_image, crop_maps
from c2a.data.detail_crops import DetailCrops
from c2a.data.label_statistics import measure_labels
from c2a.data.masks import PADDING, VOID
from c2a.data.packs import Pack, write_pack
from c2a.data.scale import rescale, resize
from c2a.data.streams import MapStream, Steps, Stream
from c2a.data.views import render_view, view_named

LEVELS = np.array([20, 90, 160, 230], np.uint8)
SHORT_SIDE = (120, 120)


def blocks(seed, block=30):
    """A mask of random blocks, and an image whose brightness tells the class."""
    mask = (
        np.random.default_rng(seed)
        .integers(4, size=(8, 12), dtype=np.uint8)
        .repeat(block, 0)
        .repeat(block, 1)
    )
    return LEVELS[mask][..., None].repeat(3, 2), mask


def as_maps(image):
    """What an encoder of stride 4 would see."""
    return np.array(Image.fromarray(image).reduce(4)).astype(np.float16)


def packed(folder, arrays):
    write_pack(folder, arrays.items())
    return Pack(folder)


def correlation(values, labels):
    known = labels < PADDING
    return np.corrcoef(values[known].float(), labels[known].float())[0, 1]


@pytest.mark.parametrize("kind", ["flip", *range(8)])
def test_a_view_shows_what_its_matrix_says_in_both_image_and_mask(kind):
    (image, mask), name = blocks(0), f"a.{kind}"
    shown, labels = render_view(image, name), render_view(mask, name)
    assert correlation(torch.from_numpy(shown[..., 0]), torch.from_numpy(labels)) > 0.98
    points = np.random.default_rng(0).random((500, 2))
    places = affine.transform(np.linalg.inv(view_named(name).matrix), points)
    in_view, in_image = (
        labels[*(points * labels.shape).astype(int).T],
        mask[*(places * mask.shape).astype(int).T],
    )
    assert (in_view == in_image).mean() > 0.96


@pytest.mark.parametrize("scale", [1.0, 0.6])
@pytest.mark.parametrize("cached", [True, False], ids=["maps", "images"])
@pytest.mark.parametrize("seed", range(3))
def test_wide_crops_detail_crops_and_their_masks_show_the_same_place(tmp_path, seed, cached, scale):
    image, mask = blocks(seed)
    small, small_mask = rescale(image, SHORT_SIDE), rescale(mask, SHORT_SIDE)
    views = {name: as_maps(render_view(small, name)) for name in ("a", *(f"a.{view}" for view in range(8)))}

    class Statistics:
        detail_scale, upright, thin_classes = scale, False, (1,)

    originals = packed(tmp_path / "o", {"a": image}), packed(tmp_path / "om", {"a": mask})
    stream = (MapStream if cached else Stream)(
        packed(tmp_path / "i", views if cached else {"a": small}),
        ["a"],
        packed(tmp_path / "m", {"a": small_mask}),
        detail=DetailCrops(*originals, Statistics, SHORT_SIDE),
    )
    cropper = partial(crop_maps, [24, 36]) if cached else partial(crop_image, Augment(crop=96, aspect=1.5))
    steps = Steps({"labelled": stream}, cropper, 16, seed, slice(None))
    for wide, labels, pixels, pixel_labels, grid in zip(*steps[0]["labelled"], strict=True):
        wide = wide[None, :1].float()
        assert correlation(F.interpolate(wide, labels.shape, mode="bilinear")[0, 0], labels) > 0.88
        assert correlation(pixels[0], pixel_labels) > 0.97
        sampled = F.grid_sample(wide, grid[None], padding_mode="border", align_corners=False)[0, 0]
        assert correlation(sampled, pixel_labels[2::4, 2::4]) > 0.85
        assert (pixel_labels != PADDING).float().mean() > 0.5


def test_a_class_of_a_few_pixels_in_one_image_is_in_many_crops(tmp_path):
    masks = {name: np.zeros((400, 600), np.uint8) for name in "abcdefgh"}
    masks["c"][300:303, 20:23] = 1
    images = packed(tmp_path / "i", {name: np.zeros((400, 600, 3), np.uint8) for name in masks})
    labels, statistics = packed(tmp_path / "m", masks), measure_labels(masks.values(), 2, (400, 400))
    stream = Stream(images, masks, labels, detail=DetailCrops(images, labels, statistics, (400, 400)))
    crops = Steps({"labelled": stream}, partial(crop_image, Augment()), 200, 0, slice(None))[0]["labelled"]
    assert 0.15 < (crops[3] == 1).flatten(1).any(1).float().mean() < 0.35


def test_upright_streams_leave_out_the_turned_views(tmp_path):
    pack = packed(tmp_path, {name: np.zeros((2, 2, 1)) for name in ("a", "a.0", "a.3", "a.4", "a.7")})
    assert MapStream(pack, ["a"], None, upright=True).names == ["a", "a.0", "a.3"]
    assert len(MapStream(pack, ["a"], None).names) == 5


def test_a_hairline_beside_a_broad_class_keeps_the_images_at_their_own_size():
    mask = np.zeros((1024, 1024), np.uint8)
    mask[:, :400] = 1
    broad = measure_labels([mask], 3, (336, 504))
    assert (
        broad.thin_classes == [] and broad.detail_scale < 0.1 and broad.background == 0 and not broad.sparse
    )
    mask[500:502] = 2
    both = measure_labels([mask], 3, (336, 504))
    assert both.thin_classes == [2] and both.detail_scale == 1 and both.widths[2] == pytest.approx(2)


def test_strokes_are_sparse_and_thin():
    mask = np.full((400, 400), VOID, np.uint8)
    mask[50:53, 20:300], mask[200:203, 20:300] = 0, 1
    found = measure_labels([mask], 2, (336, 504))
    assert found.sparse and found.thin_classes == [0, 1] and found.background is None


def test_scenes_are_upright_and_random_layouts_are_not():
    random = [resize(blocks(seed)[1], (64, 96)) for seed in range(10)]
    scenes = [np.vstack([np.zeros((20, 96), np.uint8), mask[20:]]) for mask in random]
    assert measure_labels(scenes, 4, SHORT_SIDE).upright and not measure_labels(random, 4, SHORT_SIDE).upright
