"""Run with `make test-gpu`. They need neither Snakemake, DVC nor FAISS."""

import copy
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image

import c2a
from c2a.config.methods import Methods
from c2a.config.recommended import Recommended
from c2a.config.sections import Model, Optimiser
from c2a.data import scenes
from c2a.data.augment import crop_maps
from c2a.data.detail_crops import DetailCrops
from c2a.data.label_statistics import measure_labels
from c2a.data.packs import Pack, write_pack
from c2a.data.streams import Batch, MapStream, Steps
from c2a.inference.maps import Mapper
from c2a.inference.predict import predict_files
from c2a.methods.base import Context
from c2a.methods.recommended import Objective
from c2a.models.network import Network
from c2a.training.loop import Trainer
from tests.models import write_model
from tests.settings import VIT
from tests.test_methods import RATES, SHARED, build

pytestmark = pytest.mark.gpu


def step(name, device, precision):
    torch.manual_seed(0)
    method, batches = build(name, SHARED)
    batches = {role: Batch(each.inputs.to(device), each.masks.to(device)) for role, each in batches.items()}
    trainer = Trainer(method, RATES, precision, torch.device(device))
    return trainer, batches, {key: term.item() for key, term in trainer.step(batches, 4).segmenter.items()}


@pytest.mark.parametrize(
    "name", [name for name in Methods.model_fields if name not in ("recommended", "self_training")]
)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 5e-3), ("bfloat16", 0.1)])
def test_a_step_on_the_gpu_has_the_cpus_losses(name, precision, tolerance):
    assert step(name, "cuda", precision)[2] == pytest.approx(
        step(name, "cpu", "float32")[2], rel=tolerance, abs=1e-3
    )


@pytest.mark.parametrize("name", ["c2a", "recommended", "pixda"])
def test_a_step_never_waits_for_the_gpu(name):
    trainer, batches, _ = step(name, "cuda", "auto")
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = trainer.step(batches, 5)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert np.isfinite(sum(losses.segmenter.values()).item())


@pytest.mark.parametrize(
    "described", [{}, {"detail_scale": 1.0, "patch_voting": False}], ids=["scene", "detail"]
)
def test_predict_in_batches_gives_the_cpus_masks(tmp_path, monkeypatch, described):
    model, images = write_model(tmp_path / "model", **described), tmp_path / "images"
    images.mkdir()
    for number in range(5):
        scenes.draw_scene("rooms", str(number))[0].save(images / f"{number}.png")
    scenes.draw_scene("rooms", "mosaic")[0].resize((1200, 200)).save(images / "mosaic.png")
    predict_files(model, images, tmp_path / "auto")
    predict_files(model, images, tmp_path / "gpu", precision="float32")
    monkeypatch.setattr("c2a.inference.maps.best_device", lambda: torch.device("cpu"))
    for image in images.iterdir():
        wanted = c2a.load(model, "float32").predict(image)
        for kind, least in (("gpu", 0.999), ("auto", 0.9)):
            assert (np.array(Image.open(tmp_path / kind / "masks" / image.name)) == wanted).mean() > least


def test_the_default_recipe_learns_from_packs(tmp_path):
    drawn = {str(number): scenes.draw_scene("rooms", str(number)) for number in range(4)}
    images, masks = ({name: np.array(pair[part]) for name, pair in drawn.items()} for part in (0, 1))
    model, classes = Model(**VIT), {"target": list(scenes.ROOM)}
    network, labels = (
        Network(model, classes, detail=True),
        measure_labels(masks.values(), 4, model.short_side),
    )
    maps = Mapper(copy.deepcopy(network.encoder), "auto").named(zip(images.values(), images, strict=True), 4)
    for kind, arrays in (("images", images.items()), ("masks", masks.items()), ("maps", maps)):
        write_pack(tmp_path / kind, arrays)
    detail = DetailCrops(Pack(tmp_path / "images"), Pack(tmp_path / "masks"), labels, model.short_side)
    stream = MapStream(Pack(tmp_path / "maps"), images, Pack(tmp_path / "masks"), detail=detail)
    method = Objective(network, Context(Recommended(), 60, {"labelled": labels.pixels}, labels=labels))
    trainer = Trainer(method, Optimiser(), "auto")
    trainer.fit(Steps({"labelled": stream}, partial(crop_maps, [4, 4]), 2, 0, slice(0, 2)), tmp_path, 30, "")
    first, *_, last = trainer.history.rows["losses"]
    assert last["detail"] < first["detail"] / 2 and (tmp_path / "checkpoint.pt").exists()
