"""Whole training jobs: what they may read, and how they stop and resume."""

import csv
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.numpy import load_file

from c2a.config.methods import Methods
from c2a.config.phases import Plan
from c2a.data.masks import VOID
from c2a.data.packs import Pack
from c2a.errors import UserError
from c2a.job import STORE, WORK
from c2a.methods import pixadv_uda, pixda, univseg
from c2a.methods.fda import restyle
from c2a.pipeline.frozen import frozen_job
from c2a.pipeline.runner import explain
from c2a.training.loop import Trainer
from tests.projects import save
from tests.settings import RESNET, VIT

ONE_LABEL_SET = {
    "experiments__few__target": "dashcam",
    "methods__pixda": {"select_after": 1, "threshold": 0.1},
}


def weights(project):
    return {name: (project.root / run["model"]).read_bytes() for name, run in project.runs.items()}


def forget_results(project):
    for folder in (".c2a", "results"):
        shutil.rmtree(project.root / folder)


class Killed(Exception):
    pass


@pytest.mark.parametrize(
    ("method", "model"),
    [(name, RESNET) for name in Methods.model_fields if name not in ("joint", "target_only", "source_only")]
    + [(name, VIT) for name in ("recommended", "c2a", "pixadv_uda")],
    ids=lambda each: each if isinstance(each, str) else each["backbone"],
)
def test_every_phase_resumes_to_the_same_bits(project, monkeypatch, caplog, method, model):
    project.set(grid={"method": method, "shots": 2}, model=model, **ONE_LABEL_SET)
    project.set(
        train={"steps": 8 if method == "pixda" else 3, "checkpoint_every": 1}, methods__pixadv_uda__rounds=1
    )
    monkeypatch.setattr("c2a.stages.report.render", lambda *_: "")
    project.run()
    unbroken, save_checkpoint = weights(project), Trainer.save

    def save_and_die(*arguments):
        save_checkpoint(*arguments)
        raise Killed

    forget_results(project)
    monkeypatch.setattr(Trainer, "save", save_and_die)
    with caplog.at_level("INFO", "c2a"):
        for _ in range(20):
            try:
                project.run()
                break
            except Killed:
                assert not list(project.root.glob(f"{WORK}/*/*/stamp.json"))
    assert "Resuming at step 2" in caplog.text
    assert weights(project) == unbroken


@pytest.mark.parametrize(("method", "model"), [("c2a", RESNET), ("recommended", VIT)])
def test_only_the_shots_masks_reach_training(project, method, model):
    project.set(grid={"method": method, "shots": 2}, model=model).run()
    before, scores = weights(project), project.runs
    (train,) = project.jobs("train")
    shots = set(Pack(train.inputs.masks["labelled"]).notes["names"].values())
    masks = [*Path("data").glob("rooms/masks/*/*"), *Path("data").glob("dashcam/masks/*/*")]
    used = [path for path in masks if path.match("rooms/masks/train/*") and path.name in shots]
    for path in set(masks) - set(used):
        save(path, 3 - np.array(Image.open(path)).clip(max=3))
    forget_results(project)
    project.run()
    assert weights(project) == before and project.runs != scores
    save(used[0], 3 - np.array(Image.open(used[0])))
    project.run()
    assert weights(project) != before


def test_the_projection_starts_as_the_pca(project, monkeypatch):
    from sklearn.decomposition import PCA

    started = {}
    monkeypatch.setattr(Trainer, "fit", lambda trainer, *_: started.update(method=trainer.method))
    monkeypatch.setattr("c2a.stages.report.render", lambda *_: "")
    project.run()
    with h5py.File(next(STORE.glob("features/*/features.h5"))) as file:
        cells = file["vectors"][()]
    assert len(cells) == project.params["features"]["cells"]
    ours = started["method"].projection(torch.tensor(cells)[..., None, None])[..., 0, 0].detach().numpy()
    theirs = PCA(8).fit_transform(cells.astype(float))
    np.testing.assert_allclose(ours * np.sign((ours * theirs).sum(0)), theirs, atol=2e-2 * theirs.std())
    saved = load_file(next(STORE.glob("centres/*/centres.safetensors")))
    np.testing.assert_array_equal(started["method"].centres.detach(), saved["centres"])


@pytest.mark.parametrize("method", ["c2a", "univseg", "pixda", "pixadv_uda"])
def test_a_later_phase_goes_on_with_new_batches(project, monkeypatch, method):
    seen, step = [], Trainer.step

    def note(trainer, batches, number):
        seen.extend(each.inputs.numpy().tobytes() for each in batches.values())
        return step(trainer, batches, number)

    monkeypatch.setattr(Trainer, "step", note)
    monkeypatch.setattr("c2a.stages.report.render", lambda *_: "")
    project.set(grid={"method": method, "shots": 2}, **ONE_LABEL_SET).run()
    assert len(set(seen)) == len(seen) > 6


def test_a_nan_loss_stops_the_job_and_saves_no_model(project):
    project.set(
        grid={"method": "target_only", "shots": 2}, optimiser={"name": "sgd", "lr": 1e30, "head_lr": 1e30}
    )
    with pytest.raises(UserError, match=r"NaN.*Lower optimiser\.lr"):
        project.run()
    assert not list(project.root.rglob("model.safetensors"))


def test_selection_shrinks_the_pool_until_the_phase_ends(project):
    project.set(grid={"method": "pixda", "shots": 2}, **ONE_LABEL_SET)
    project.set(train__steps=40, methods__pixda={"threshold": 0.4, "distil_steps": 0}).run()
    rows = list(csv.DictReader(project.model.with_name("counts.csv").read_text().splitlines()))
    # An untrained discriminator scores log 2: above 0.4 after one pass of three steps, below 0.8 after two.
    assert [(row["step"], row["source pool"]) for row in rows] == [("5", "6"), ("6", "6")]
    assert "source pool&#39;s size" in project.report or "source pool's size" in project.report


def test_selection_keeps_the_source_images_that_look_most_like_the_target(project, monkeypatch):
    monkeypatch.setattr("c2a.data.batches.PIXELS", {"cpu": 2**19})  # as on a GPU
    update, seen, drawn = pixda.Objective.update_sampler, [], []

    def compare(method, data, number):
        source, pool = data.streams["source"], list(method.pool)
        if not number or method.selections:
            return update(method, data, number)
        # The discriminator says 1 for the target, so its loss for the source's label is high on such images.
        shots, maps = data.streams["labelled"], []
        for index, name in enumerate(pool):
            batch, style = (
                source.whole(name, method.device),
                shots.whole(shots.names[index % 2], method.device),
            )
            batch.inputs = restyle(batch.inputs, style.inputs, method.settings.band)
            maps.append(method.whole_logits(batch).softmax(1))
        found = method.similarity_to_target(data)
        logits = [method.discriminator["image"](each) for each in maps]
        scores = [F.binary_cross_entropy_with_logits(each, torch.zeros_like(each)).item() for each in logits]
        np.testing.assert_allclose(list(found.values()), scores, rtol=1e-5)
        order = np.argsort(scores)
        threshold = (scores[order[2]] + scores[order[3]]) / 2
        method.settings = method.settings.model_copy(update={"threshold": threshold})
        until = update(method, data, number)
        seen.append(({pool[index] for index in order[3:]}, set(method.pool)))
        monkeypatch.setattr(source, "read", lambda name, read=source.read: drawn.append(name) or read(name))
        return until

    monkeypatch.setattr(pixda.Objective, "update_sampler", compare)
    monkeypatch.setattr("c2a.stages.report.render", lambda *_: "")
    project.set(grid={"method": "pixda", "shots": 2}, **ONE_LABEL_SET)
    project.set(train__steps=3, methods__pixda__distil_steps=0).run()
    ((wanted, kept),) = seen
    assert len(wanted) == 3 and kept == wanted == set(drawn)


def test_pseudo_labels_keep_what_reaches_its_class_median(project, monkeypatch):
    on_train_start, seen = pixadv_uda.Objective.on_train_start, []

    def compare(method, data, scratch):
        on_train_start(method, data, scratch)
        stream = data.streams["unlabelled"]
        if method.has_pseudo_labels:
            p = torch.cat(
                [method.whole_logits(stream.whole(name, method.device)) for name in stream.names]
            ).softmax(1)
            confidence, expected = p.max(1).values.half(), p.argmax(1)
            for label in expected.unique():
                own = expected == label
                expected[own & (confidence < min(confidence[own].median(), 0.9))] = VOID
            np.testing.assert_array_equal([stream.read(name)[1] for name in stream.names], expected)
            seen.append((expected == VOID).float().mean())

    monkeypatch.setattr(pixadv_uda.Objective, "on_train_start", compare)
    ran = project.set(grid={"method": "pixadv_uda"}, **ONE_LABEL_SET).run()
    assert len(seen) == 2 and all(0.2 < share <= 0.5 for share in seen)
    assert ran["train"] == ran["evaluate"] == len(project.runs) == 3


def test_univseg_takes_class_means_from_as_many_source_labels_as_shots(project, monkeypatch):
    on_train_start, seen = univseg.Objective.on_train_start, []

    def compare(method, data, scratch):
        on_train_start(method, data, scratch)
        stream = data.streams["source"]
        batches = [stream.whole(name, method.device) for name in stream.names]
        cells = torch.cat([method.embedding(method.network.encoder(each.inputs)) for each in batches])
        labels = torch.cat([each.masks[:, 4::8, 4::8] for each in batches])
        mean = cells.permute(0, 2, 3, 1)[labels == 1].mean(0)
        seen.append((len(batches), torch.cosine_similarity(mean, method.means("source")[1], 0).item()))

    monkeypatch.setattr(univseg.Objective, "on_train_start", compare)
    project.set(grid={"method": "univseg", "shots": 2}).run()
    assert seen == [(2, pytest.approx(1))]


@pytest.mark.parametrize("method", ["pixda", "fda", "naae", "source_only", "pixadv_uda"])
def test_a_method_of_one_label_set_names_the_classes_that_differ(project, method):
    with pytest.raises(UserError, match=r"only 'streets' has sky, road.*only 'rooms' has wall, floor"):
        project.set(grid={"method": method}).plan()


def test_the_same_classes_in_another_order_are_one_label_set(project):
    project.set(grid={"method": "source_only"}, **ONE_LABEL_SET).run()
    before, classes = weights(project), project.params["datasets"]["streets"]["classes"]
    project.params["datasets"]["streets"]["classes"] = dict(reversed(classes.items()))
    assert project.set().run()["train"] == 1
    assert weights(project) == before


@pytest.mark.parametrize(
    "method",
    [
        "target_only",
        "joint",
        "finetune",
        "adaptseg",
        "let",
        "advsemiseg",
        "univseg",
        "c2a",
        "fda",
        "naae",
        "pixda",
    ],
)
def test_compared_methods_see_the_shots_for_the_same_steps_and_restart_alike(method):
    phases = getattr(Methods(), method).phases(Plan(1000, 200, True, True, source_steps=77))
    assert [phase.steps for phase in phases if "labelled" in phase.streams] == [1000, 200]
    assert all(phase.steps == 77 for phase in phases if "labelled" not in phase.streams)


def test_a_run_shows_in_tensorboard_and_its_sample_changes_no_weight(project, monkeypatch):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.util.tensor_util import make_ndarray

    project.set(train={"steps": 30, "checkpoint_every": 99}).run()
    events = EventAccumulator(".c2a/tensorboard/train/few/c2a-shots2-seed0", {"tensors": 0}).Reload()
    shown = {
        tag: {each.step: make_ndarray(each.tensor_proto).item() for each in events.Tensors(tag)}
        for tag in events.Tags()["tensors"]
    }
    rows = csv.DictReader(project.model.with_name("losses.csv").read_text().splitlines())
    assert shown["losses/kl"] == pytest.approx({int(row["step"]): float(row["kl"]) for row in rows})
    assert "clusters/bridge 2" in shown and list(shown["sample/mIoU"]) == [6, 12, 18, 24, 30]
    (run,), before = project.runs.values(), weights(project)
    assert shown["sample/mIoU"][30] == pytest.approx(run["miou"], abs=0.01)  # the sample is all of val
    assert "The score on a sample over time" in project.report
    forget_results(project)
    monkeypatch.setattr("c2a.stages.monitor.Monitor.sample", [])
    project.run()
    assert weights(project) == before and "The score on a sample" not in project.report


def test_all_phases_score_the_same_sample_though_runs_share_the_first(project, monkeypatch):
    monkeypatch.setattr("c2a.pipeline.job_files.FEWEST_IMAGES", 1)
    monkeypatch.setattr("c2a.pipeline.job_files.CROPS_PER_IMAGE", 6)
    project.set(grid={"method": "joint", "train.steps": [1, 6]}, pretrain={"steps": 1}).run()
    jobs = project.jobs("pretrain") + project.jobs("train")
    first, *others = (frozen_job(job.id).runtime.files.samples for job in jobs)
    assert others == [first, first] and len(first) == 1


def test_runs_share_their_source_pretraining(project):
    project.set(grid={"method": ["finetune", "pixda"], "shots": [1, 2]}, **ONE_LABEL_SET)
    assert len(project.jobs("pretrain")) == 1


@pytest.mark.parametrize("method", Methods.model_fields)
def test_every_method_runs_on_a_frozen_transformer(project, monkeypatch, method):
    monkeypatch.setattr("c2a.stages.report.render", lambda *_: "")
    project.set(grid={"method": method, "shots": 2}, model=VIT, train__steps=2, **ONE_LABEL_SET).run()
    assert all(0 < run["pixel_accuracy"] <= 100 for run in project.runs.values())


def test_running_out_of_memory_or_disk_names_the_remedy():
    with pytest.raises(RuntimeError) as failure:
        torch.empty(2**50)
    assert "`batch`" in explain(failure.value, "train")
    assert "model.short_side" in explain(torch.OutOfMemoryError("CUDA out of memory."), "evaluate")
    assert "disk is full" in explain(OSError(28, "No space left on device"), "embed")
    assert "--shm-size" in explain(RuntimeError("/dev/shm/nccl-x: No space left on device"), "train")
    assert explain(KeyError("a bug"), "train") is None


def test_a_full_disk_leaves_nothing_that_counts_as_done(project, monkeypatch):
    def fill(path, *_):
        path.write_bytes(b"half a model")
        raise OSError(28, "No space left on device")

    project.set(grid={"method": "target_only", "shots": 2})
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("c2a.stages.train.save_model", fill)
        project.run()
    assert not list(STORE.glob("*train/*"))
    assert project.run() == {"pretrain": 1, "train": 1, "evaluate": 1, "report": 1}


@pytest.mark.parametrize(("method", "model"), [("c2a", RESNET), ("pixda", RESNET), ("recommended", VIT)])
def test_bfloat16_follows_float32(project, monkeypatch, method, model):
    monkeypatch.setattr("c2a.stages.report.render", lambda *_: "")
    project.set(grid={"method": method, "shots": 2, "precision": ["float32", "bfloat16"]}, model=model)
    project.set(**ONE_LABEL_SET).run()
    exact, rough = (
        np.loadtxt(Path(run["model"]).with_name("losses.csv"), delimiter=",", skiprows=1)
        for run in project.runs.values()
    )
    assert not np.array_equal(rough, exact)
    np.testing.assert_allclose(rough, exact, rtol=0.1, atol=0.02)
    exact, rough = (run["pixel_accuracy"] for run in project.runs.values())
    assert rough == pytest.approx(exact, abs=5)
