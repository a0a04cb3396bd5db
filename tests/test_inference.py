"""Metrics, prediction, the model file and what is exported."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from sklearn.metrics import accuracy_score, jaccard_score

import c2a
from c2a.config.sections import Encoding
from c2a.data import scenes
from c2a.data.masks import VOID
from c2a.data.packs import Pack
from c2a.data.scale import resize
from c2a.hashing import file_digest
from c2a.inference.enlarge import enlarged, most_likely
from c2a.inference.export import export_onnx
from c2a.inference.maps import Mapper
from c2a.inference.metrics import confusion, scores
from c2a.inference.predict import predict_files
from c2a.inference.suggest import choose
from c2a.inference.tiles import Tiling, blended
from c2a.models.encoders import build_encoder
from c2a.stages.monitor import Monitor
from c2a.stages.suggest import suggest_files
from tests.projects import Project, command, noise, save, write_scenes
from tests.settings import RESNET, VIT

RECIPE = {"model": VIT | {"short_side": [48, 64]}, "predict": {"flip": True, "refine": True}}


def trained(folder, **settings):
    write_scenes(folder / "data")
    project = Project(folder).set(train={"steps": 60, "checkpoint_every": 100}, augment__crop=64, **settings)
    project.run()
    return project


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    return trained(
        tmp_path_factory.mktemp("recipe"), grid={"shots": 4}, experiments__few__source=None, **RECIPE
    )


@pytest.fixture(scope="module")
def deeplab(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("deeplab"), grid={"method": "target_only"}, model=RESNET)


def room(number=0):
    return tuple(map(np.array, scenes.draw_scene("rooms", f"new/{number}")))


def mosaic(rows, columns):
    tiles = [[room(row * columns + column) for column in range(columns)] for row in range(rows)]
    return tuple(np.vstack([np.hstack([tile[part] for tile in row]) for row in tiles]) for part in (0, 1))


@pytest.mark.parametrize("seed", range(10))
def test_scores_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    classes = int(rng.integers(3, 250))
    truth = rng.choice([*range(classes - 2), VOID], 500).astype(np.uint8)
    predicted = np.where(rng.random(500) < 0.5, truth % classes, rng.integers(classes - 1, size=500))
    found, known = scores(confusion(truth, predicted.astype(np.uint8), classes)), truth != VOID
    assert found["miou"] == pytest.approx(
        100 * jaccard_score(truth[known], predicted[known], average="macro")
    )
    assert found["pixel_accuracy"] == pytest.approx(100 * accuracy_score(truth[known], predicted[known]))


@pytest.mark.parametrize("seed", range(10))
def test_enlarging_in_bands_equals_enlarging_at_once(seed, monkeypatch):
    monkeypatch.setattr("c2a.inference.enlarge.VALUES_AT_ONCE", 1000)
    rng = np.random.default_rng(seed)
    coarse, size = torch.rand(5, *rng.integers(2, 30, 2).tolist()), rng.integers(1, 90, 2).tolist()
    bands = coarse.split(int(rng.integers(1, 9)), dim=1)
    wanted = F.interpolate(coarse[None], size, mode="bilinear")[0].argmax(0).numpy()
    assert (most_likely(enlarged(bands, coarse.shape[1], size)) == wanted).mean() > 0.999


@pytest.mark.parametrize("seed", range(10))
def test_blended_tiles_of_a_local_function_equal_the_whole(seed):
    def pooled(tile):
        return F.avg_pool2d(torch.from_numpy(tile).permute(2, 0, 1).float(), 2)

    image = noise(*2 * np.random.default_rng(seed).integers(5, 60, 2))
    torch.testing.assert_close(
        torch.cat(list(blended(image, image.shape[:2], pooled, Tiling(18, 2, 32), 2)), 1), pooled(image)
    )


@pytest.mark.parametrize("kind", ["recipe", "deeplab"])
def test_predict_gives_the_masks_that_were_scored(request, tmp_path, kind):
    project = request.getfixturevalue(kind)
    assert predict_files(project.model, project.root / "data/rooms/images/val", tmp_path) == (2, [])
    masks = [Image.open(path) for path in sorted(tmp_path.glob("masks/*"))]
    truth = [Image.open(path) for path in sorted(project.root.glob("data/rooms/masks/val/*"))]
    (run,) = project.runs.values()
    assert scores(confusion(np.array(truth), np.array(masks), 4))["miou"] == pytest.approx(
        run["miou"], abs=1e-3
    )
    assert {mask.mode for mask in masks} == {"P"} and run["pixel_accuracy"] > 60


@pytest.mark.parametrize("kind", ["recipe", "deeplab"])
def test_images_in_batches_get_the_masks_that_they_get_alone(request, here, monkeypatch, kind):
    model, sizes, whole = request.getfixturevalue(kind).model, [], Mapper.whole
    images = [room(0)[0], room(1)[0], room(2)[0], room(3)[0][:, :70], mosaic(17, 2)[0], room(4)[0]]
    for number, image in enumerate(images):
        save(f"in/{number}.png", image)
    alone = list(map(c2a.load(model).predict, images))
    monkeypatch.setattr("c2a.data.batches.PIXELS", {"cpu": 10**6})
    monkeypatch.setattr(Mapper, "whole", lambda mapper, each: sizes.append(len(each)) or whole(mapper, each))
    predict_files(model, Path("in"), Path("out"))
    assert sizes[0] == 3
    for number, mask in enumerate(alone):
        assert (np.array(Image.open(f"out/masks/{number}.png")) == mask).mean() > 0.999


def test_the_api_takes_a_path_a_picture_or_an_array(recipe, tmp_path):
    model, (image, _) = c2a.load(str(recipe.model)), room()
    wanted = model.predict(save(tmp_path / "a.png", image))
    assert wanted.shape == (64, 96) and model.classes == list(scenes.ROOM)
    for given in (image, Image.fromarray(image).convert("RGBA"), image / 255, image.astype(np.uint16) * 257):
        np.testing.assert_array_equal(model.predict(given), wanted)
    with pytest.raises(c2a.UserError, match="height x width"):
        model.predict(image.transpose(2, 0, 1))


def test_a_mosaic_is_read_at_the_labelled_images_scale(recipe):
    model, (image, truth) = c2a.load(recipe.model), mosaic(17, 2)
    assert model.mapper.tiling.cuts(image.shape)
    assert (model.predict(image) == truth).mean() > (model.predict(image, fit=True) == truth).mean() + 0.03
    assert (model.predict(image) == truth).mean() > 0.7


def test_a_scored_mosaic_is_read_as_predict_reads_it(project):
    for kind, pixels in zip(("images", "masks"), mosaic(3, 2), strict=True):
        shutil.rmtree(f"data/rooms/{kind}/val")
        save(f"data/rooms/{kind}/val/a.png", pixels)
    project.set(grid={"shots": 2}, **RECIPE).run()
    matrix = confusion(pixels, c2a.load(project.model).predict("data/rooms/images/val/a.png"), 4)
    assert (
        json.loads(next(Path().glob("results/evaluate/*/*/scores.json")).read_text())["confusion"]
        == matrix.tolist()
    )


def test_one_bad_file_is_reported_and_the_rest_are_finished(recipe, here):
    for name in ("a.jpg", "a.png", "sub folder/é.PNG"):
        save(f"in/{name}", room()[0])
    Path("in/0 broken.jpg").write_bytes(b"\xff\xd8\xff")
    assert "in/0 broken.jpg cannot be read" in command(
        "c2a", "predict", recipe.model, "in", "--out", "out", ok=False
    )
    names = {str(path.relative_to("out/masks")) for path in Path("out/masks").rglob("*.png")}
    assert names == {"a.jpg.png", "a.png.png", "sub folder/é.png"}
    assert len(list(Path("out/overlays").rglob("*.jpg"))) == 3


def test_predict_replaces_only_its_own_unedited_files(recipe, here):
    save("images/a.png", room()[0])
    for _ in range(2):
        assert predict_files(recipe.model, Path("images"), Path(".")) == (1, [])
    with pytest.raises(c2a.UserError, match="Choose another --out"):
        predict_files(recipe.model, Path("masks/a.png"), Path("."))
    corrected = save("masks/a.png", room()[1]).read_bytes()
    with pytest.raises(c2a.UserError, match=r"masks/a\.png exists"):
        predict_files(recipe.model, Path("images"), Path("."))
    assert Path("masks/a.png").read_bytes() == corrected


@pytest.mark.parametrize("kind", ["recipe", "deeplab"])
def test_onnx_agrees_with_predict_at_any_size(request, tmp_path, kind):
    import onnxruntime

    model = request.getfixturevalue(kind).model
    export_onnx(model, tmp_path / "model.onnx")
    session, segmenter = onnxruntime.InferenceSession(tmp_path / "model.onnx"), c2a.load(model)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == list(scenes.ROOM)
    images = [resize(room()[0], size) for size in ((64, 96), (33, 51), (91, 83), (160, 160))]
    for image in [*images, mosaic(3, 30)[0][1:, 3:]]:
        mask = segmenter.predict(image)
        assert len(np.unique(mask)) > 1
        assert (session.run(["mask"], {"image": image})[0] == mask).mean() >= 0.999


def test_a_damaged_or_newer_model_gets_a_clear_message(recipe, tmp_path):
    (path := tmp_path / "m.safetensors").write_bytes(recipe.model.read_bytes()[:-100])
    with pytest.raises(c2a.UserError, match="cut short"):
        c2a.load(path)
    with safe_open(recipe.model, "pt") as file:
        description = json.loads(file.metadata()["c2a"])
    save_file(load_file(recipe.model), path, {"c2a": json.dumps(description | {"format": 99})})
    with pytest.raises(c2a.UserError, match=r"format 99.*Upgrade c2a"):
        c2a.load(path)
    torch.save({"weights": 1}, path)
    with pytest.raises(c2a.UserError, match="not a model"):
        c2a.load(path)


def test_a_model_of_format_1_still_gives_its_mask():
    folder = Path(__file__).parent / "format1"
    mask = c2a.load(folder / "model.safetensors").predict(room()[0])
    assert (mask == np.array(Image.open(folder / "mask.png"))).mean() > 0.999


def test_a_format_1_resnet_with_two_heads_gives_the_same_probabilities():
    folder = Path(__file__).parent / "format1"
    found = c2a.load(folder / "resnet.safetensors").tile(room()[0])
    np.testing.assert_allclose(found, np.load(folder / "resnet.npy"), atol=2e-3)


def test_weights_come_from_a_local_file_when_there_is_no_network(tmp_path, monkeypatch):
    import timm

    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(c2a.UserError, match=r"could not be downloaded(.|\n)*set model\.weights"):
        build_encoder(Encoding(backbone="test_vit"), frozen=True)
    save_file(weights := timm.create_model("test_vit").state_dict(), path := tmp_path / "vit.safetensors")
    encoder = build_encoder(Encoding(backbone="test_vit", weights=str(path)), frozen=True)
    assert torch.equal(encoder.backbone.pos_embed, weights["pos_embed"])


def test_weights_are_fetched_before_any_job_and_then_need_no_network(project, monkeypatch, tmp_path):
    import timm

    def download(hub_id, *_, **__):
        asked.append(bool(list(Path().glob(".c2a/store/*/*"))))
        home = tmp_path / "hub" / f"models--{hub_id.replace('/', '--')}"
        for folder in ("refs", "snapshots/abc"):
            (home / folder).mkdir(parents=True)
        (home / "refs/main").write_text("abc")
        save_file(weights, home / "snapshots/abc/model.safetensors")
        return weights

    asked, weights = [], timm.create_model("test_vit").state_dict()
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("timm.models._builder.load_state_dict_from_hf", download)
    model = VIT | {"backbone": "test_vit.r160_in1k", "pretrained": True}
    project.set(grid={"method": "target_only", "shots": 2}, model=model).run()
    assert asked == [False]
    assert torch.equal(load_file(project.model)["encoder.backbone.pos_embed"], weights["pos_embed"])


def test_large_images_are_mapped_in_tiles_for_training(project):
    for kind, pixels in zip(("images", "masks"), mosaic(2, 12), strict=True):
        for split in ("train", "val"):
            shutil.rmtree(f"data/rooms/{kind}/{split}")
            save(f"data/rooms/{kind}/{split}/a.png", pixels if split == "train" else pixels[:, ::-1])
    model = VIT | {"short_side": [64, 4000]}
    project.set(
        grid={"method": "target_only"}, model=model, train__steps=60, train__checkpoint_every=99
    ).run()
    maps = Pack(project.jobs("train")[0].inputs.images["labelled"])
    assert maps[maps.names[0]].shape[:2] == (128 // 16, 1152 // 16)
    assert not Pack(project.jobs("evaluate")[0].inputs.maps).names
    assert next(iter(project.runs.values()))["pixel_accuracy"] > 70


def test_a_frozen_encoder_sees_each_image_once(project, monkeypatch):
    settings = {
        "model": VIT | {"blocks": 2},
        "augment__views": 0,
        "methods__recommended__unlabelled_weight": 1,
    }
    project.set(grid={"method": ["recommended", "target_only"], "shots": 2}, **settings).run()
    monkeypatch.setattr(Monitor, "sample", [])
    seen, whole = [], Mapper.whole
    monkeypatch.setattr(Mapper, "whole", lambda mapper, images: seen.extend(images) or whole(mapper, images))
    assert "embed" not in project.set(grid={"shots": [3, 4], "seed": 1}).run() and not seen
    for kind, pixels in zip(("images", "masks"), room(), strict=True):
        save(f"data/rooms/{kind}/train/new.png", pixels)
    project.run()
    assert len(seen) == 1


def test_suggestions_cover_the_kinds_of_image_that_are_not_labelled_yet():
    rng, kinds = np.random.default_rng(0), np.eye(4)
    maps = {
        f"{kind}-{n}": kinds[kind] + rng.normal(0, 0.01, (4, 4, 4)).round(1)
        for kind in range(4)
        for n in range(8)
    }
    names = list(maps)
    assert {name[0] for name in choose(maps.get, names, names, 4, 0)} == set("0123")
    assert {name[0] for name in choose(maps.get, names, names[1:-1], 2, 0, ["0-0", "3-7"])} == set("12")


def test_suggest_with_a_model_passes_over_what_it_was_taught(recipe, here):
    folder = recipe.root / "data/rooms/images/train"
    chosen = suggest_files(folder, 2, recipe.model, 0)
    assert len(set(chosen)) == 2 and not set(map(file_digest, chosen)) & set(
        c2a.load(recipe.model).description.labelled
    )
    with pytest.raises(c2a.UserError, match="Lower --count"):
        suggest_files(folder, 3, recipe.model, 0)


def test_pick_suggest_trains_on_what_the_command_names(project, monkeypatch):
    class Small(Encoding):
        backbone: str = "test_vit"
        pretrained: bool = False
        short_side: tuple[int, int] = (64, 64)

    for module in ("c2a.pipeline.packs", "c2a.stages.suggest"):
        monkeypatch.setattr(f"{module}.Encoding", Small)
    project.set(grid={"method": "target_only", "shots": 3, "pick": "suggest"}, precision="auto").run()
    chosen = suggest_files(Path("data/rooms/images/train"), 3, None, 0)
    assert sorted(map(file_digest, chosen)) == c2a.load(project.model).description.labelled
