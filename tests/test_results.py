"""results/ as Snakemake's targets, and as a place where people work."""

import json
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch

import c2a
from c2a.errors import UserError
from c2a.job import STORE
from c2a.pipeline.versioning import own_stages
from c2a.training.loop import Trainer
from tests.projects import Project, contents, write_scenes

RUN = Path("results/train/few/joint-shots2-seed0")
IMAGE = "data/rooms/images/val/000.bmp"
EVERYTHING = {"pretrain": 1, "train": 1, "evaluate": 1, "report": 1}
RULES = f"""
rule copy:
    input: "{RUN}/model.safetensors"
    output: "{RUN}/my copy"
    shell: "cp {{input:q}} {{output:q}}"

onstart:
    print("A user's hook replaces any other.")
"""


@pytest.fixture(autouse=True)
def without_charts(monkeypatch):
    monkeypatch.setattr("c2a.stages.report.render", lambda *_: "")


@pytest.fixture
def new(project):
    return project.set(grid={"method": "joint", "shots": 2})


@pytest.fixture
def done(new):
    assert new.run() == EVERYTHING
    return new


def test_only_what_c2a_put_there_is_removed(done):
    shutil.copytree(RUN, RUN.with_name("best"))
    shutil.copytree(RUN, RUN.with_name("joint-shots2-seed2"))
    (RUN / "notes.txt").write_text("mine")
    (RUN / "labels.json").write_text("edited")
    copy = contents(RUN.with_name("best"))
    done.set(grid={"method": "joint", "shots": 2, "seed": 1}).run()
    assert contents(RUN) == {"notes.txt": b"mine", "labels.json": b"edited"}
    assert not Path("results/evaluate/few/joint-shots2-seed0").exists()
    with pytest.raises(UserError, match=r"seed2 is your copy of .*seed0.*Rename the copy"):
        done.set(grid={"method": "joint", "shots": 2, "seed": 2}).run()
    assert contents(RUN.with_name("best")) == contents(RUN.with_name("joint-shots2-seed2")) == copy


def test_a_result_stays_until_its_replacement_is_finished(done):
    before = contents("results", "[te]*/**/*")
    for grid in ({"method": "joint", "shots": 2}, {"method": "target_only"}):
        with pytest.raises(UserError, match="NaN"):
            done.set(grid=grid, optimiser={"name": "sgd", "lr": 1e30, "head_lr": 1e30}).run()
        assert contents("results", "[te]*/**/*") == before


def test_an_edited_or_deleted_result_comes_back_from_the_store(done):
    whole = contents("results")
    for path in (RUN / "losses.csv", RUN / "model.safetensors", Path("results/metrics.json")):
        with path.open("a") as file:
            file.write("my line\n")
    next(Path().glob("results/evaluate/*/*/scores.json")).unlink()
    edited, store = contents("results"), contents(STORE)
    assert done.snakemake("-n") == {} and (contents("results"), contents(STORE)) == (edited, store)
    assert done.run() == {} and contents("results") == whole
    assert edited[f"{RUN.relative_to('results')}/losses.csv"] in contents(".c2a/edited").values()
    for folder in ("results", ".c2a"):  # either one is enough
        shutil.rmtree(folder)
        assert done.run() == {} and contents("results") == whole
    next(STORE.glob("train/*/losses.csv")).write_text("damaged")
    assert done.run() == {} and contents("results") == whole


def test_a_users_rule_gets_a_current_model(new):
    with open("Snakefile", "a") as file:
        file.write(RULES)
    models = []
    for steps, ran in ((4, {"pretrain": 1, "train": 1}), (3, {"train": 1}), (4, {})):
        assert new.set(train__steps=steps).run("copy") == ran
        models.append((RUN / "my copy").read_bytes())
        assert models[-1] == (RUN / "model.safetensors").read_bytes()
    assert models[0] == models[2] != models[1]
    assert "Nothing to be done" in new.command("snakemake", "copy")
    assert new.set(train__steps=3).run("results/report.html") == {"evaluate": 1, "report": 1}
    assert new.run("copy") == {} and (RUN / "my copy").read_bytes() == models[1]


def test_snakemakes_options_mean_what_they_usually_do(new):
    assert new.run("--until", "pretrain") == {"pretrain": 1}
    assert new.run() == {"train": 1, "evaluate": 1, "report": 1}
    graph = new.command("snakemake", "--dag")
    assert {"pack_images", "pack_masks", *EVERYTHING} <= set(re.findall(r'label = "(\w+)', graph))
    for folder in STORE.glob("pack_*"):  # as in a clone
        shutil.rmtree(folder)
    model = new.model.read_bytes()
    assert new.run("-R", "train") == {"train": 1, "evaluate": 1, "report": 1}
    assert new.run("-F") == EVERYTHING
    assert new.run("-f", str(RUN / "model.safetensors")) == {"train": 1}
    assert new.run() == {} and new.model.read_bytes() == model


def test_a_model_that_comes_out_differently_is_scored_again(done, monkeypatch):
    """As on a GPU, where training is not repeatable."""
    before = done.model.read_bytes()
    monkeypatch.setattr(Trainer, "fit", lambda *_: None)
    monkeypatch.setattr("c2a.training.history.History.write", lambda *_: None)
    assert done.run("-R", "train", "--until", "train") == {"train": 1}
    assert done.run() == {"evaluate": 1, "report": 1} and done.model.read_bytes() != before


def test_settings_of_prediction_retrain_nothing_and_reach_the_model_file(done):
    weights = c2a.load(done.model).network.state_dict()
    shutil.rmtree(".c2a")
    grid = {"method": "joint", "shots": 2, "predict.flip": [False, True]}
    assert done.set(grid=grid, predict={"refine": True, "keep_scale": False}).run() == {
        "evaluate": 2,
        "report": 1,
    }
    for run, flip in zip(done.runs.values(), (False, True), strict=True):
        model = c2a.load(run["model"])
        assert (model.description.predict.flip, model.description.predict.refine) == (flip, True)
        torch.testing.assert_close(model.network.state_dict(), weights, rtol=0, atol=0)


def test_evaluate_scores_any_model_without_its_training_data(done):
    (run,) = done.runs.values()
    shutil.move(done.model, "model.safetensors")
    for path in (".c2a", "data/streets", "data/rooms/images/train", "data/rooms/masks/train"):
        shutil.rmtree(path)
    iou = json.loads(next(Path().glob("results/evaluate/*/*/scores.json")).read_text())["iou"]
    classes = done.params["datasets"]["rooms"]["classes"]
    done.params["datasets"]["rooms"]["classes"] = dict(reversed(classes.items()))
    said = done.set().command("c2a", "evaluate", "model.safetensors", "rooms")
    assert float(re.search(r"mIoU ([\d.]+)", said)[1]) == pytest.approx(run["miou"], abs=0.006)
    assert [float(re.search(rf"\n{name} +([\d.]+)", said)[1]) for name in classes] == pytest.approx(
        iou, abs=0.006
    )
    assert "also has sky" in done.command("c2a", "evaluate", "model.safetensors", "dashcam", ok=False)


@pytest.fixture
def released(here):
    """A project that version 0.1 made and ran, with its Snakefile, profiles and dvc.yaml."""
    with tarfile.open(Path(__file__).with_name("project_0.1.tar.xz")) as archive:
        archive.extractall(here, filter="data")
    project = Project.opened(here)
    project.mask = c2a.load(project.model).predict(IMAGE)
    return project


def test_a_project_of_version_0_1_runs_and_its_models_stay(released):
    files, model, before = contents(".", "[Sdp]*"), released.model.read_bytes(), released.runs
    released.command("git", "init", "-q")
    released.set(experiments__new={"target": "rooms", "grid": {"method": "target_only"}})
    assert released.run(experiment="new")["train"] == 1
    assert all(released.runs[name]["miou"] == run["miou"] for name, run in before.items())
    assert released.run() == EVERYTHING | {"features": 1, "centres": 1}
    assert "up to date" in released.command("dvc", "status")
    assert "rule results_embed" in released.command("dvc", "repro", "--force", "embed")
    released.command("c2a", "gc", "--yes")
    (earlier,) = (path for path in STORE.glob("train/*/model.safetensors") if path.read_bytes() == model)
    np.testing.assert_array_equal(c2a.load(earlier).predict(IMAGE), released.mask)
    assert all(contents(".", name) == {name: files[name]} for name in ("Snakefile", "dvc.yaml"))


def test_keep_spares_the_training_of_version_0_1_and_init_renews_its_stages(released, tmp_path_factory):
    write_scenes(other := tmp_path_factory.mktemp("other"))
    shutil.copy(other / "streets/masks/train/000.bmp", other / "streets/masks/train/001.bmp")
    for change, refused in (
        ({"datasets__streets__root": str(other / "streets")}, "Kept"),
        ({"train__steps": 5}, "Kept train"),  # the pretraining does not read it
    ):
        assert refused not in Project.opened(".").set(**change).command("c2a", "keep")
        released.set()
    assert "Kept train/few/c2a-shots2-seed0" in released.command("c2a", "keep")
    assert released.run() == {"evaluate": 1, "report": 1}
    np.testing.assert_array_equal(c2a.load(released.model).predict(IMAGE), released.mask)
    Path("dvc.yaml").write_text(
        Path("dvc.yaml").read_text().replace("stages:\n", "stages:\n  own: {cmd: ls}  # mine\n")
    )
    assert "Updated dvc.yaml" in released.command("c2a", "init", ".")
    assert own_stages(Path("dvc.yaml"))["plan"]["always_changed"] and "# mine" in Path("dvc.yaml").read_text()
