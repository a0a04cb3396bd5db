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
from PIL import Image

from c2a.pipeline.versioning import dvc_yaml
from c2a.source import PACKAGE, WORKFLOW
from tests.projects import ENVIRONMENT, Project, command, jobs_in, save, write_scenes

SWEEP = {"method": ["target_only", "c2a"], "shots": 2, "centres.clusters": [3, 4]}


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A project that has run, and is committed and pushed."""
    home = tmp_path_factory.mktemp("origin")
    write_scenes(home / "project/data")
    project = Project(home / "project").set(grid=SWEEP)
    project.command("git", "init", "-qb", "main")
    project.command("dvc", "remote", "add", "--default", "shared", home / "remote")
    project.command("dvc", "add", *sorted(Path("data", path.name) for path in project.root.glob("data/*")))
    project.log = project.command("snakemake", "--cores=1")
    project.command("git", "add", "-A")
    project.command("git", "commit", "-qm", "Run")
    project.command("dvc", "push")
    return project


@pytest.fixture
def done(origin, tmp_path):
    shutil.copytree(origin.root, tmp_path / "copy")
    return Project(tmp_path / "copy", origin.params)


def test_jobs_with_equal_inputs_run_once(origin):
    assert jobs_in(origin.log) == {
        "pretrain": 1,
        "features": 1,
        "centres": 2,
        "train": 3,
        "evaluate": 3,
        "report": 1,
    }
    assert re.search(r"train/few/\S+ \[#+-*\] \d+/\d+, 0:00:\d\d left", origin.log)
    assert set(origin.runs) == {
        "target_only-shots2-seed0",
        "c2a-shots2-seed0-clusters3",
        "c2a-shots2-seed0-clusters4",
    }
    for run in origin.runs.values():
        assert set(run) == {"method", "shots", "seed", "miou", "pixel_accuracy", "model"}
        assert (origin.root / run["model"]).is_file()


def test_a_setting_reruns_what_reads_it_and_changing_it_back_nothing(done):
    before = done.runs
    assert done.set(methods__c2a__temperature=0.1).snakemake() == {"train": 2, "evaluate": 2, "report": 1}
    assert "temperature" in done.command("dvc", "params", "diff")
    assert "up to date" in done.command("dvc", "status")
    done.command("git", "checkout", "params.yaml")
    assert done.snakemake() == {}
    assert done.runs == before


def test_comments_times_branches_and_moves_rerun_nothing(done):
    done.command("git", "checkout", "-qb", "other")
    (done.root / "data/rooms").rename(done.root / "data/moved rooms")
    done.set(datasets__rooms__root="data/moved rooms")
    with (done.root / "params.yaml").open("a") as file:
        file.write("# a comment\n")
    for path in done.root.glob("data/**/*.bmp"):
        path.touch()
    assert done.snakemake() == {}


def test_changed_data_reruns_what_depends_on_it(done):
    save(done.root / "data/rooms/masks/val/000.bmp", np.zeros((64, 96), np.uint8))
    assert done.snakemake() == {"evaluate": 3, "report": 1}
    assert "miou" in done.command("dvc", "metrics", "diff")
    assert "up to date" in done.command("dvc", "status")
    image = done.root / "data/dashcam/images/train/000.bmp"
    save(image, 255 - np.array(Image.open(image)))
    assert done.snakemake("-n") == {"train": 2, "evaluate": 2, "report": 1}


def test_changed_code_reruns_its_stage_but_a_comment_does_not(done, tmp_path):
    for folder in (PACKAGE, WORKFLOW):
        shutil.copytree(folder, tmp_path / "code" / folder.name)
    source, environment = (
        tmp_path / "code/c2a/methods/c2a.py",
        ENVIRONMENT | {"PYTHONPATH": str(tmp_path / "code")},
    )
    source.write_text(source.read_text() + "# a comment\n")
    assert jobs_in(done.command("snakemake", "-n", env=environment)) == {}
    source.write_text(source.read_text().replace("-10 * progress", "-9 * progress"))
    assert jobs_in(done.command("snakemake", "-n", env=environment)) == {
        "train": 2,
        "evaluate": 2,
        "report": 1,
    }


def test_a_clone_pulls_and_recomputes_only_what_it_changes(origin, tmp_path):
    command("git", "clone", "-q", origin.root, tmp_path / "clone")
    clone = Project(tmp_path / "clone", origin.params)
    clone.command("dvc", "pull")
    assert "rule prepare" not in (log := clone.command("snakemake")) and jobs_in(log) == {}
    assert clone.command("git", "status", "--porcelain") == ""
    ran = clone.set(grid=SWEEP | {"centres.clusters": [3, 5]}).snakemake()
    assert ran == {"centres": 1, "train": 1, "evaluate": 1, "report": 1}
    pushed = {path.read_bytes() for path in (origin.root.parent / "remote").rglob("*") if path.is_file()}
    assert origin.model.read_bytes() in pushed
    assert not pushed & {path.read_bytes() for path in origin.root.glob(".c2a/store/prepare/*/pack.h5")}


def test_dvc_agrees_with_snakemake(done):
    assert "centres" in done.command("dvc", "dag", "--dot")
    shown = json.loads(done.command("dvc", "metrics", "show", "--json", stderr=None))
    assert shown[""]["data"]["results/metrics.json"]["data"]["few"] == done.runs
    done.command("dvc", "plots", "show")
    page = (done.root / "dvc_plots/index.html").read_text()
    assert "adversarial" in page and "bridge 0" in page
    done.set(grid=SWEEP | {"method": ["joint", "c2a"]})
    assert "params.yaml" in done.command("dvc", "status")
    assert jobs_in(done.command("dvc", "repro"))["train"] == 1
    assert "joint-shots2-seed0" in done.runs
    assert done.snakemake() == {}
    assert "up to date" in done.command("dvc", "status")


def test_an_edited_result_is_never_recorded(done):
    scores = next(done.root.glob("results/evaluate/few/target_only*/scores.json"))
    true = scores.read_text()
    scores.write_text(true.replace('"miou": ', '"miou": 9'))
    done.snakemake()
    assert scores.read_text() == true


def test_a_killed_job_resumes_to_the_same_weights_without_git(project, tmp_path_factory):
    shutil.rmtree(project.root / ".dvc")
    project.set(grid={"method": "joint", "shots": 2}, train={"steps": 150, "checkpoint_every": 10})
    unbroken = Project(
        shutil.copytree(project.root, tmp_path_factory.mktemp("unbroken") / "p"), project.params
    )
    unbroken.run()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        ["snakemake", "--cores=1"], env=ENVIRONMENT, start_new_session=True, **quiet
    ) as run:
        while not list(project.root.glob(".c2a/work/train/*/scratch/checkpoint.pt")):
            assert run.poll() is None
            time.sleep(0.01)
        os.killpg(run.pid, signal.SIGSTOP)
        assert "another snakemake is running" in project.command("snakemake", ok=False)
        os.killpg(run.pid, signal.SIGKILL)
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
