"""The pipeline's promises, through the real snakemake, dvc and git."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

import c2a
from c2a.pipeline.versioning import dvc_yaml
from c2a.source import PACKAGE, WORKFLOW
from tests.projects import ENVIRONMENT, Project, command, contents, jobs_in, save, write_scenes

SWEEP = {"method": ["target_only", "c2a"], "shots": 2, "centres.clusters": [3, 4]}
BLANK = np.zeros((64, 96), np.uint8)


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A project that has run, and is committed and pushed. Of its datasets, DVC has only the target."""
    home = tmp_path_factory.mktemp("origin")
    write_scenes(home / "project/data")
    project = Project(home / "project").set(grid=SWEEP)
    project.command("git", "init", "-qb", "main")
    project.command("dvc", "remote", "add", "--default", "shared", home / "remote")
    project.command("dvc", "add", "data/rooms")
    project.log = project.command("snakemake", "--cores=1")
    project.command("git", "add", "-A")
    project.command("git", "commit", "-qm", "Run")
    project.command("dvc", "push")
    return project


@pytest.fixture
def done(origin, tmp_path):
    shutil.copytree(origin.root, tmp_path / "copy")
    return Project(tmp_path / "copy", origin.params)


@pytest.fixture
def clone(origin, tmp_path):
    command("git", "clone", "-q", origin.root, tmp_path / "clone")
    command("dvc", "pull", cwd=tmp_path / "clone")
    return Project(tmp_path / "clone", origin.params)


def dvc_is_current(project):
    return json.loads(project.command("dvc", "status", "--json")) == {"plan": ["always changed"]}


def test_jobs_with_equal_inputs_run_once(origin):
    assert jobs_in(origin.log) == {
        "pretrain": 2,
        "features": 1,
        "centres": 2,
        "train": 3,
        "evaluate": 3,
        "report": 1,
    }
    assert re.search(r"train/few/\S+ \[#+-*\] \d+/\d+, 0:00:\d\d left", origin.log)
    assert "train/few/target_only-shots2-seed0 runs: it has no result yet." in origin.log
    assert set(origin.runs) == {
        "target_only-shots2-seed0",
        "c2a-shots2-seed0-clusters3",
        "c2a-shots2-seed0-clusters4",
    }
    for run in origin.runs.values():
        assert f"mIoU {run['miou']:.1f}" in origin.log and f"  {run['model']}\n" in origin.log
        assert set(run) >= {"method", "shots", "seed", "miou", "pixel_accuracy", "model"}
        assert (origin.root / run["model"]).is_file()


def test_a_setting_reruns_what_reads_it_and_changing_it_back_nothing(done):
    before = done.runs
    status = done.set(methods__c2a__temperature=0.1).command("c2a", "status")
    assert status.count("will run train, evaluate: methods.c2a.temperature 1.0 -> 0.1\n") == 2
    assert "few/target_only-shots2-seed0: current\n" in status
    assert done.run() == {"train": 2, "evaluate": 2, "report": 1}
    assert "temperature" in done.command("dvc", "params", "diff")
    assert dvc_is_current(done)
    done.command("git", "checkout", "params.yaml")
    assert done.run() == {}
    assert done.runs == before


def test_comments_times_branches_and_moves_rerun_nothing(done):
    done.command("git", "checkout", "-qb", "other")
    (done.root / "data/rooms").rename(done.root / "data/moved rooms")
    done.set(datasets__rooms__root="data/moved rooms")
    with (done.root / "params.yaml").open("a") as file:
        file.write("# a comment\n")
    for number, path in enumerate(sorted(done.root.rglob("*"))):
        os.utime(path, (moment := time.time() + 9999 * (number % 3 - 1), moment))
    assert jobs_in(done.command("snakemake", "-n")) == {}
    assert done.set(grid=SWEEP | {"method": "c2a"}).run() == {"report": 1}
    assert len(done.runs) == 2


def test_changed_data_reruns_what_depends_on_it(done):
    save(done.root / "data/rooms/masks/val/000.bmp", BLANK)
    assert done.command("c2a", "status").count("will run evaluate: 1 mask changed in rooms") == 3
    assert done.run() == {"evaluate": 3, "report": 1}
    assert "miou" in done.command("dvc", "metrics", "diff")
    assert dvc_is_current(done)
    image = done.root / "data/dashcam/images/train/000.bmp"
    save(image, 255 - np.array(Image.open(image)))
    assert jobs_in(log := done.command("snakemake", "-n")) == {"train": 2, "evaluate": 2, "report": 1}
    assert "evaluate/few/c2a-shots2-seed0-clusters3 will run: 1 image changed in dashcam." in log


def test_changed_code_reruns_its_stage_unless_it_is_kept(done, tmp_path):
    for folder in (PACKAGE, WORKFLOW):
        shutil.copytree(folder, tmp_path / "code" / folder.name)
    source, helper = (tmp_path / "code/c2a/methods" / name for name in ("c2a.py", "helper.py"))

    def with_copy(*words):
        return done.command(*words, env=ENVIRONMENT | {"PYTHONPATH": str(tmp_path / "code")})

    source.write_text(source.read_text() + "# a comment\n")
    assert with_copy("c2a", "status").count(": current") == 3
    source.write_text(source.read_text() + "from . import helper\n")
    helper.write_text("RATE = 1\n")
    assert with_copy("c2a", "keep").count("Kept train/") == 2
    helper.write_text("RATE = 2\n")
    assert with_copy("c2a", "status").count("will run train, evaluate: c2a/methods/c2a.py changed") == 2
    assert jobs_in(with_copy("snakemake", "-n")) == {"train": 2, "evaluate": 2, "report": 1}
    done.set(grid=SWEEP | {"centres.clusters": [3, 5]})
    assert with_copy("c2a", "keep").count("Kept train/") == 1  # a changed setting is never kept
    done.set(grid=SWEEP)
    before = contents(done.root, "results/train/*/*/model.safetensors")
    with_copy("c2a", "keep")
    assert jobs_in(with_copy("snakemake")) == {"report": 1}
    assert contents(done.root, "results/train/*/*/model.safetensors") == before
    assert [run.get("kept") for run in done.runs.values()] == [None, True, True] and "c2a keep" in done.report
    stamp = json.loads((done.root / "results/train/few/c2a-shots2-seed0-clusters3/stamp.json").read_text())
    assert stamp["kept"] == ["c2a/methods/c2a.py", "c2a/methods/helper.py"]


def test_a_clone_recomputes_nothing_and_needs_data_only_for_what_must_run(origin, clone):
    assert not (clone.root / "data/streets").exists()
    losses = clone.model.with_name("losses.csv")
    losses.write_text(losses.read_text() + "a note\n")  # the only whole copy is now in DVC's cache
    assert "rule pack" not in (log := clone.command("snakemake")) and jobs_in(log) == {}
    assert clone.command("git", "status", "--porcelain") == "" and dvc_is_current(clone)
    assert clone.set(predict__flip=True).run() == {"evaluate": 3, "report": 1}
    log = clone.set(grid=SWEEP | {"centres.clusters": [3, 5]}).command("snakemake", ok=False)
    assert (
        re.search(r"datasets.(streets|dashcam).root: the dataset is not in data/", log) and "rule" not in log
    )
    for name in ("streets", "dashcam"):
        shutil.copytree(origin.root / "data" / name, clone.root / "data" / name)
    assert clone.run() == {"centres": 1, "train": 1, "evaluate": 1, "report": 1}


def test_neither_git_nor_dvc_takes_a_dataset_that_was_not_added(origin):
    pushed = set(contents(origin.root.parent / "remote").values())
    assert origin.model.read_bytes() in pushed
    for pattern in (".c2a/store/pack_*/*/pack.h5", "data/streets/images/*/*"):
        assert (local := set(contents(origin.root, pattern).values())) and not pushed & local
    assert origin.command("git", "ls-files", "data", ".c2a").split() in (
        ["data/rooms.dvc"],
        ["data/.gitignore", "data/rooms.dvc"],
    )


@pytest.mark.parametrize("trouble", ["outdated", "unplannable"])
def test_a_colleagues_experiment_leaves_the_others_results(clone, trouble):
    before, models = clone.runs, contents(clone.root, "results/*/few/*/*")
    clone.set(experiments__theirs={"target": "rooms", "grid": {"method": "target_only", "shots": 1}})
    if trouble == "outdated":
        clone.set(train__steps=3)
    else:
        shutil.rmtree(clone.root / "results/plan")
    assert clone.run(experiment="theirs") == {"pretrain": 1, "train": 1, "evaluate": 1, "report": 1}
    assert all(clone.runs[name] == run | {"outdated": True} for name, run in before.items())
    assert "come from an earlier run" in clone.report
    assert contents(clone.root, "results/*/few/*/*") == models
    clone.command("c2a", "gc", "--yes", ok=trouble == "outdated")
    shutil.rmtree(clone.root / "results/train")
    clone.command("dvc", "checkout", "--force")
    assert contents(clone.root, "results/*/few/*/*") == models


def test_dvc_agrees_with_snakemake(done):
    assert "centres" in done.command("dvc", "dag", "--dot")
    shown = json.loads(done.command("dvc", "metrics", "show", "--json", stderr=None))
    assert shown[""]["data"]["results/metrics.json"]["data"]["few"] == done.runs
    done.command("dvc", "plots", "show")
    page = (done.root / "dvc_plots/index.html").read_text()
    assert "adversarial" in page and "bridge 0" in page
    assert dvc_is_current(done)


def test_dvc_repro_sees_a_mask_change_outside_the_project(done, tmp_path):
    outside = shutil.move(done.root / "data/rooms", tmp_path / "outside")
    assert done.set(datasets__rooms__root=str(outside)).run() == {}
    assert re.findall(r"Running stage '(\w+)'", done.command("dvc", "repro")) == ["plan"]
    before = done.runs
    save(outside / "masks/val/000.bmp", BLANK)
    assert jobs_in(done.command("dvc", "repro")) == {"evaluate": 3, "report": 1}
    assert done.runs != before and done.snakemake("-n") == {}


def test_dvc_exp_run_sets_what_params_yaml_leaves_out(done):
    changes = ["++predict.keep_scale=false", "experiments.few.grid.method=[target_only]"]
    log = done.command("dvc", "exp", "run", *(word for each in changes for word in ("-S", each)))
    assert jobs_in(log) == {"evaluate": 1, "report": 1} and list(done.runs) == ["target_only-shots2-seed0"]
    assert not c2a.load(done.model).description.predict.keep_scale
    assert "predict.keep_scale" in done.command("dvc", "exp", "show", "--csv")


def test_init_in_a_repository_leaves_its_stages_stale_and_the_images_out(here):
    own = {"stages": {"train": {"cmd": "cp in.txt out.txt", "deps": ["in.txt"], "outs": ["out.txt"]}}}
    for name, text in {"dvc.yaml": yaml.safe_dump(own), "in.txt": "one", ".gitignore": "*.log"}.items():
        Path(name).write_text(text)
    for words in ("git init -q", "dvc init -q", "dvc repro"):
        command(*words.split())
    Path("in.txt").write_text("two")
    lock = Path("dvc.lock").read_text()
    assert "dvc repro workflow/dvc.yaml" in command("c2a", "init", ".")
    write_scenes(here / "data")
    Path("data/rooms").rename("my [photos]")
    Project(here).set(grid={"method": "joint", "shots": 1}, datasets__rooms__root="my [photos]").run()
    assert Path("dvc.lock").read_text() == lock and yaml.safe_load(Path("dvc.yaml").read_text()) == own
    assert set(json.loads(command("dvc", "status", "--json"))) == {"train", "workflow/dvc.yaml:plan"}
    command("git", "add", "-A")
    taken = command("git", "ls-files").split()
    assert "workflow/dvc.lock" in taken and "results/metrics.json" in taken
    assert not [name for name in taken if name.endswith((".bmp", ".h5", ".safetensors"))]
    assert Path(".gitignore").read_text().startswith("*.log\n")


def test_an_interrupted_or_killed_job_resumes_to_the_same_weights_without_git(project, tmp_path_factory):
    shutil.rmtree(project.root / ".dvc")
    project.set(grid={"method": "joint", "shots": 2}, train={"steps": 120, "checkpoint_every": 10})
    unbroken = Project(
        shutil.copytree(project.root, tmp_path_factory.mktemp("unbroken") / "p"), project.params
    )
    unbroken.run()

    def checkpoints():
        return [
            path.stat().st_mtime_ns for path in project.root.glob(".c2a/work/train/*/scratch/checkpoint.pt")
        ]

    for stop in (signal.SIGINT, signal.SIGKILL):
        before, options = (
            checkpoints(),
            {"env": ENVIRONMENT, "start_new_session": True, "stderr": subprocess.STDOUT},
        )
        with (
            open("log", "w") as log,
            subprocess.Popen(["snakemake", "--cores=1"], stdout=log, **options) as run,
        ):
            while checkpoints() == before:
                assert run.poll() is None
                time.sleep(0.01)
            if stop == signal.SIGKILL:
                os.killpg(run.pid, signal.SIGSTOP)
                assert "another snakemake is running" in project.command("snakemake", ok=False)
            os.killpg(run.pid, stop)
        assert run.returncode and not re.search("Error in|Traceback|RuleException", Path("log").read_text())
        assert not list(project.root.glob(".c2a/store/train/*/*"))
    assert re.search(r"Resuming at step \d+0\n", project.command("snakemake", "--cores=1"))
    assert project.model.read_bytes() == unbroken.model.read_bytes()


def test_wrong_settings_fail_before_any_job(done):
    log = done.set(train__step=5).command("snakemake", ok=False)
    assert "train.step: unknown key. Did you mean 'steps'?" in log and "rule" not in log


def test_a_bad_file_is_named_and_loses_no_result(done):
    before = done.runs
    (done.root / "data/rooms/images/val/001.bmp").write_bytes(b"not an image")
    log = done.command("snakemake", ok=False)
    assert "data/rooms/images/val/001.bmp cannot be read" in log and 'File "' not in log
    assert done.runs == before and done.model.is_file()


def test_the_committed_files_equal_their_sources():
    root = PACKAGE.parent
    assert (root / "dvc.yaml").read_text() == dvc_yaml()
    assert (root / "params.yaml").read_text() == (WORKFLOW / "presets/demo.yaml").read_text()
