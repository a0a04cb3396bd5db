"""Checks that need an installation, Slurm or an S3 server. Each has a make target of its own."""

import re
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import pytest
import torch
import yaml
from safetensors.torch import load_file

from c2a.project import preset_file
from c2a.source import PACKAGE
from tests.projects import ENVIRONMENT, PARAMS, Project, command, jobs_in

pytestmark = pytest.mark.services
SUBMIT = ["snakemake", "--profile", "profiles/slurm", "--cores=1", "--config", "gpus=false"]
SUBMIT += ["--seconds-between-status-checks=3"]


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_c2a_runs_outside_the_checkout(project, tmp_path_factory, source):
    home, pip = tmp_path_factory.mktemp("installed"), [sys.executable, "-m", "pip"]
    if source == "wheel":
        command(*pip, "wheel", "--no-deps", "--wheel-dir", home, PACKAGE.parent)
    package = next(home.glob("*.whl"), f"git+{PACKAGE.parent.as_uri()}")
    command(sys.executable, "-m", "venv", "--without-pip", home / "env")
    command(*pip, "--python", home / "env/bin/python", "install", "--no-deps", package)
    # The dependencies are borrowed. A path in a .pth file does not bring the checkout's own .pth along.
    (next(home.glob("env/lib/*/site-packages")) / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = home / "env/bin/python"
    assert str(home) in command(python, "-c", "import c2a.source as s; print(s.WORKFLOW)")
    command(home / "env/bin/c2a", "init", "new", "--preset", "params.yaml")
    shutil.copytree("data", "new/data", dirs_exist_ok=True)
    assert jobs_in(command(python, "-m", "snakemake", cwd="new"))["train"] == 1
    assert Path("new/results/report.html").exists() and Path("new/profiles/slurm/config.yaml").exists()
    assert list(home.glob("env/lib/*/site-packages/c2a/inference/export.onnxtxt"))


def test_results_travel_through_s3(project, tmp_path_factory, monkeypatch):
    import boto3
    from moto.server import ThreadedMotoServer

    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setitem(ENVIRONMENT, name, "test")
    monkeypatch.setitem(ENVIRONMENT, "AWS_EC2_METADATA_DISABLED", "true")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        address = "http://{}:{}".format(*server.get_host_and_port())
        keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test", "region_name": "us-east-1"}
        boto3.client("s3", endpoint_url=address, **keys).create_bucket(Bucket="lab")
        command("git", "init", "-q")
        command("dvc", "remote", "add", "--default", "shared", "s3://lab/c2a")
        command("dvc", "remote", "modify", "shared", "endpointurl", address)
        command("dvc", "add", *Path("data").iterdir())
        project.run()
        command("git", "add", "-A")
        command("git", "commit", "-qm", "Run")
        command("dvc", "push")
        command("git", "clone", "-q", ".", clone := tmp_path_factory.mktemp("clone"))
        command("dvc", "pull", cwd=clone)
    finally:
        server.stop()
    pulled = Project(clone, PARAMS)
    assert pulled.snakemake() == {} and pulled.model.read_bytes() == project.model.read_bytes()


@pytest.fixture
def slurm(tmp_path_factory, monkeypatch):
    """Job steps drop SLURM_CONF, so each of Slurm's commands is wrapped to set it."""
    home = tmp_path_factory.mktemp("slurm")
    (home / "bin").mkdir()
    for name in ("sbatch", "srun", "squeue", "scancel", "sinfo", "scontrol"):
        wrapper = home / "bin" / name
        wrapper.write_text(f'#!/bin/sh\nSLURM_CONF={home}/slurm.conf exec {shutil.which(name)} "$@"\n')
        wrapper.chmod(0o755)
    monkeypatch.setitem(ENVIRONMENT, "PATH", f"{home}/bin:{ENVIRONMENT['PATH']}")
    with (home / "log").open("w") as log:
        node = subprocess.Popen([Path(__file__).with_name("slurm_node.sh"), home], stdout=log, stderr=log)
    try:
        wait_until(
            lambda: "idle" in subprocess.run(home / "bin/sinfo", capture_output=True, text=True).stdout, 60
        )
        yield
    finally:
        node.terminate()
        node.wait()


def test_the_demo_runs_through_slurm_and_a_cancelled_job_resumes(here, slurm):
    project = Project(here, yaml.safe_load(preset_file("demo").read_text()))
    project.set(
        grid={"method": "c2a", "shots": 5}, pretrain__steps=10, train={"steps": 40, "checkpoint_every": 5}
    )
    with subprocess.Popen(SUBMIT, env=ENVIRONMENT) as first:
        wait_until(
            lambda: first.poll() is not None or list(here.glob(".c2a/work/train/*/scratch/checkpoint.pt"))
        )
        command("scancel", "--state=RUNNING")
    assert first.returncode and not list(here.glob(".c2a/store/train/*/*"))
    command(*SUBMIT)
    assert re.search(r"Resuming at step \d+", next(here.glob(".c2a/logs/train/*/*/*.log")).read_text())
    assert len(project.runs) == 1


def test_a_job_on_two_slurm_nodes_matches_one_process(project, slurm):
    project.set(grid={"method": "joint", "shots": 2}, optimiser__name="sgd").run()
    alone = load_file(project.model)
    for folder in ("results", ".c2a/store/train"):
        shutil.rmtree(folder)
    project.set(train={"processes": 2, "nodes": 2})
    command(*SUBMIT)
    assert "2" in command("squeue", "--states=all", "--noheader", "--format=%D").split()
    torch.testing.assert_close(load_file(project.model), alone, atol=1e-5, rtol=1e-4)
