"""The default recipe: its losses against ones written by hand, and its masks on thin classes."""

import copy
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image, ImageDraw

import c2a
from c2a.config.recommended import Recommended
from c2a.config.sections import Model
from c2a.data.label_statistics import LabelStatistics
from c2a.data.masks import PADDING
from c2a.inference.detail import detailed
from c2a.inference.enlarge import Rows
from c2a.inference.export import export_onnx
from c2a.inference.voting import vote
from c2a.methods.base import Context
from c2a.methods.losses import cross_entropy
from c2a.methods.recommended import Objective
from c2a.models.detail import GUIDE_FEATURES, DetailBranch
from c2a.models.network import Network
from c2a.training.parallel import averaging
from tests.projects import PARAMS, Project, noise, save
from tests.settings import VIT
from tests.test_methods import (
    DISJOINT,
    RATES,
    STEPS,
    assert_same_step,
    batch,
    build,
    ce,
    p_true,
    predicted,
    taught,
)


def balanced(z, masks, pixels, balance):
    prior = torch.tensor(pixels) / sum(pixels) + 1e-4
    p, labels = z.softmax(1).permute(0, 2, 3, 1)[masks < PADDING], masks[masks < PADDING]
    dice = [
        1 - 2 * p[labels == c, c].sum() / (p[:, c].sum() + (labels == c).sum()) for c in set(labels.tolist())
    ]
    return ce(z + balance * prior.log()[:, None, None], masks) + sum(dice) / len(dice)


def test_the_coarse_losses():
    def by_hand(method, batches):
        def noisy(batch, rate, head):
            maps = method.network.encoder(batch.inputs)
            kept = torch.rand(2, maps.shape[1], 1, 1) >= rate
            kept = kept * (torch.rand(2, 1, *maps.shape[2:]) >= 0.25)
            return predicted(method.network, method.network.neck(maps * kept / (1 - rate)), head)

        loss = 0
        for role, head, weight, pixels in (
            ("labelled", "target", 1, [70, 25, 5]),
            ("source", "source", 0.3, [1, 2, 3, 4]),
        ):
            z, masks = noisy(batches[role], 0.4, head), batches[role].masks
            loss = loss + weight * balanced(z, masks, pixels, 0.5)
        unlabelled = batches["unlabelled"]
        (confidence, guesses), shown = taught(method, unlabelled.inputs), unlabelled.masks != PADDING
        assert 0 < (confidence >= 0.5).float().mean() < 1
        return loss + (-p_true(noisy(unlabelled, 0.8, "target"), guesses).log() * (confidence >= 0.5))[
            shown
        ].mean(), None

    method, batches = build("recommended", DISJOINT, confidence=0.5, source_weight=0.3, unlabelled_weight=1)
    before = copy.deepcopy(method.teacher)
    assert_same_step(method, batches, by_hand)
    for old, new, student in zip(
        before.parameters(), method.teacher.parameters(), method.network.parameters(), strict=True
    ):
        torch.testing.assert_close(new, 0.25 * old + 0.75 * student)  # 4 / (4 + 12) at step 4


@pytest.mark.parametrize("strokes", [False, True])
def test_the_detail_losses(strokes):
    def by_hand(method, batches):
        network, crop = method.network, batches["labelled"]
        maps = network.encoder(crop.inputs)
        kept = (torch.rand(2, maps.shape[1], 1, 1) >= 0.4) / 0.6 * (torch.rand(2, 1, *maps.shape[2:]) >= 0.25)
        features = network.neck(maps * kept)
        guide = network.detail.guide(features, network.head("target")(features).detach())
        z, masks = network.detail(crop.detail_pixels, guide, crop.detail_grid), crop.detail_masks
        loss = balanced(predicted(network, features), crop.masks, pixels, 0.5)
        loss = loss + balanced(z, masks, pixels, 0.15 if strokes else 0.5)
        p, colours = z.softmax(1), F.avg_pool2d(crop.detail_pixels, 3, 1, 1, count_include_pad=False)
        for offset in torch.randint(-6, 7, (4, 2)).tolist() if strokes else []:
            other_p, other_colours, other_masks = (
                each.roll([-step for step in offset], (-2, -1)) for each in (p, colours, masks)
            )
            pairs = (-((colours - other_colours) ** 2).mean(1) / 0.5).exp() * (1 - (p * other_p).sum(1))
            shown = (masks != PADDING) & (other_masks != PADDING)
            loss = loss + 3 / 4 * pairs[:, 6:-6, 6:-6][shown[:, 6:-6, 6:-6]].mean()
        return loss, None

    pixels, network = [70, 25, 5], Network(Model(**VIT), {"target": list("xyz")}, detail=True)
    torch.nn.init.normal_(network.detail.correction.weight, std=0.3)
    labels = LabelStatistics(np.array(pixels), np.ones(3), np.array([0, 0, strokes]), strokes, False)
    method = Objective(network, Context(Recommended(), STEPS, {"labelled": np.array(pixels)}, labels=labels))
    crop = replace(
        batch("labelled", DISJOINT),
        detail_pixels=torch.randn(2, 3, 32, 32),
        detail_masks=batch("labelled", DISJOINT).masks,
        detail_grid=torch.rand(2, 8, 8, 2) * 2 - 1,
    )
    assert_same_step(method, {"labelled": crop}, by_hand, {"network.detail": 2.5 * RATES.head_lr})


@pytest.mark.parametrize("seed", range(3))
@torch.no_grad()
def test_the_detail_branch_in_tiles_equals_one_pass(seed, monkeypatch):
    branch, image = DetailBranch(8, 3).eval(), noise(*np.random.default_rng(seed).integers(150, 260, 2))
    torch.nn.init.normal_(branch.correction.weight)
    guide = torch.randn(3 + GUIDE_FEATURES, 23, 31)
    whole = torch.cat(list(detailed(image, Rows([guide], 23), 3, branch)), 1)
    for name in ("TILE_HEIGHT", "TILE_WIDTH"):
        monkeypatch.setattr(f"c2a.inference.detail.{name}", 96)
    bands = list(detailed(image, Rows(guide.split(4, 1), 23), 3, branch))
    assert len(bands) > 1 and whole.shape[1:] == image.shape[:2]
    torch.testing.assert_close(torch.cat(bands, 1), whole, atol=1e-3, rtol=1e-3)


def cracked(seed, size=(160, 128)):
    """A 16-bit image with a bright region and lines of one pixel, and its mask."""
    rng, mask = np.random.default_rng(seed), Image.new("L", size)
    draw = ImageDraw.Draw(mask)
    for _ in range(size[0] * size[1] // 20_000):
        draw.circle((rng.random(2) * size).tolist(), 35, fill=1)
    for _ in range(3):
        draw.line((rng.random((2, 2)) * size).ravel().tolist(), fill=2)
    mask = np.array(mask)
    return (np.array([2000, 2600, 1300])[mask] + rng.normal(0, 80, mask.shape)).astype(np.uint16), mask


@pytest.fixture(scope="module")
def cracks(tmp_path_factory):
    root = tmp_path_factory.mktemp("cracks")
    pairs = {f"{split}/{seed}.png": cracked(seed) for seed, split in enumerate(["train"] * 3 + ["val"] * 2)}
    pairs["val/empty.png"] = np.full((128, 160), 2000, np.uint16), np.zeros((128, 160), np.uint8)
    for name, (image, mask) in pairs.items():
        save(root / "data/rooms/images" / name, image)
        save(root / "data/rooms/masks" / name, mask)
    declared = PARAMS["datasets"]["rooms"] | {"classes": {"ground": 0, "patch": 1, "crack": 2}}
    project = Project(root, {"datasets": {"rooms": declared}, "experiments": {"few": {"target": "rooms"}}})
    project.set(model=VIT, precision="float32", batch=3, augment={"crop": 64, "views": 1})
    project.set(pretrain__steps=1, train__steps=120).run()
    return project


def test_a_line_of_one_pixel_is_found_in_images_that_the_encoder_sees_halved(cracks):
    model, (image, truth) = c2a.load(cracks.model), cracked(9)
    mask, probabilities = model.predict(image), model.probabilities(image)
    for index in range(3):
        assert ((mask == index) & (truth == index)).sum() / ((mask == index) | (truth == index)).sum() > 0.85
    assert probabilities.dtype == np.float32 and np.array_equal(probabilities.argmax(0), mask)
    np.testing.assert_allclose(probabilities.sum(0), 1, atol=1e-5)
    assert model.description.thin_classes == [2] and model.background == 0 and not model.refines


def test_pictures_are_ranked_by_iou_and_an_empty_mask_is_not_the_best(cracks):
    scores = json.loads(next(Path(cracks.root).glob("results/evaluate/*/*/scores.json")).read_text())
    ious = {each["name"]: each["iou"] for each in scores["per_image"]}
    assert len(ious) == 3 and not any(iou for name, iou in ious.items() if "empty" in name)
    assert scores["pictures"][0]["iou"] == max(filter(None, ious.values()))
    assert all(heading in cracks.report for heading in ("Dice", "Precision", "Recall", "IoU of each image"))
    assert "misses most of" not in cracks.report


def test_onnx_gives_the_same_masks_and_probabilities_from_raw_values(cracks, tmp_path):
    import onnxruntime

    export_onnx(cracks.model, tmp_path / "model.onnx")
    session, model = onnxruntime.InferenceSession(tmp_path / "model.onnx"), c2a.load(cracks.model)
    for size in ((187, 141), (51, 45), (203, 2302)):
        image = cracked(7, size)[0].astype(np.float32)[..., None]
        image[3, 3], image[5, 5] = np.nan, 1e30
        mask, probabilities = session.run(["mask", "probabilities"], {"image": image})
        assert (mask == model.predict(image)).mean() >= 0.999
        assert np.abs(probabilities - model.probabilities(image)).mean() < 1e-3


def detail_gradients(rank=0, folder=None):
    """After one step on four crops, which two processes share if they have a folder to meet in."""
    if folder:
        torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    torch.manual_seed(0)
    branch = DetailBranch(8, 3)
    shapes = (4, 3, 16, 16), (4, 3 + GUIDE_FEATURES, 4, 4), (4, 4, 4, 2)
    parts = [*(torch.rand(shape) * 2 for shape in shapes), torch.randint(3, (4, 16, 16))]
    *inputs, labels = (each.chunk(2)[rank] if folder else each for each in parts)
    average = averaging(list(branch.parameters()))
    average(cross_entropy(branch(*inputs), labels)).backward()
    found = [branch.down1[0].weight.grad, branch.up1[1].weight.grad, branch.down4[1].running_var]
    if folder and rank == 0:
        torch.save(found, folder / "found.pt")
    return found


def test_two_processes_give_the_detail_branch_the_gradients_of_one(tmp_path):
    torch.multiprocessing.spawn(detail_gradients, (tmp_path,), 2)
    torch.testing.assert_close(torch.load(tmp_path / "found.pt"), detail_gradients(), atol=1e-5, rtol=1e-3)


def test_a_patch_takes_most_of_its_class_from_the_patches_that_resemble_it():
    kinds = torch.tensor([[0, 1, 0, 1], [1, 0, 1, 0]])
    maps = F.one_hot(kinds).permute(2, 0, 1)[None].float()
    probabilities = maps.clone()
    probabilities[0, :, 0, 0] = torch.tensor([0.0, 1])
    voted = vote(probabilities, maps)
    assert torch.equal(voted[0].argmax(0), kinds)
    torch.testing.assert_close(voted[0, :, 0, 0], torch.tensor([0.65, 0.35]))
