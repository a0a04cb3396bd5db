"""One job on two processes, and several jobs on several GPUs."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import numpy as np
import psutil
import pytest
from safetensors.numpy import load_file

from c2a.errors import UserError
from c2a.pipeline.frozen import FrozenJob
from c2a.pipeline.launch import PRELOADED, Launcher
from c2a.stages.specs import Runtime
from tests.projects import ENVIRONMENT, Project


def test_two_processes_match_one_and_resume_after_one_is_killed(project, tmp_path_factory):
    project.set(optimiser={"name": "sgd", "lr": 0.002, "head_lr": 0.002}, methods__c2a={"temperature": 0.3})
    project.set(train={"steps": 12, "checkpoint_every": 2}).run()
    pair = Project(shutil.copytree(project.root, tmp_path_factory.mktemp("pair") / "p"), project.params)
    for folder in ("results", ".c2a/store/train"):
        shutil.rmtree(pair.root / folder)
    pair.set(train__processes=2)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["snakemake", "--cores=2"], cwd=pair.root, env=ENVIRONMENT, **quiet) as run:
        while not list(pair.root.glob(".c2a/work/train/*/scratch/checkpoint.pt")):
            assert run.poll() is None
            time.sleep(0.01)
        (second,) = (
            each for each in psutil.Process(run.pid).children(True) if each.environ().get("RANK") == "1"
        )
        os.kill(second.pid, signal.SIGKILL)
    assert run.returncode and not list(pair.root.glob(".c2a/store/train/*/*"))
    assert len(re.findall("Resuming at step", pair.command("snakemake", "--cores=2"))) == 1
    start = load_file(next(Path().glob("results/pretrain/*/*/model.safetensors")))
    one, two = load_file(project.model), load_file(pair.model)
    for name, weights in one.items():
        np.testing.assert_allclose(
            two[name], weights, atol=0.01 * np.abs(weights - start[name]).max() + 1e-7, err_msg=name
        )
    for curve in ("losses.csv", "clusters.csv"):
        alone, together = (
            np.loadtxt(each.model.with_name(curve), delimiter=",", skiprows=1) for each in (project, pair)
        )
        np.testing.assert_allclose(together, alone, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize(
    ("jobs_per_gpu", "sizes", "wanted"), [(1, (1, 2), "257"), (2, (1, 1, 1), "257"), (2, (2, 2, 2), "225577")]
)
def test_parallel_jobs_are_spread_over_the_gpus(monkeypatch, jobs_per_gpu, sizes, wanted):
    monkeypatch.setattr(os, "environ", {"CUDA_VISIBLE_DEVICES": "2,5,7"})
    given, all_running = [], Barrier(len(sizes), timeout=10)

    def start(*arguments):
        given.append(arguments[-1]["CUDA_VISIBLE_DEVICES"].split(","))
        all_running.wait()
        return 0

    def launch(count):
        job = FrozenJob.model_construct(stage="train", key="abc", runtime=Runtime(processes=count))
        return launcher.run(job, 2, count, "log")

    launcher = Launcher(jobs_per_gpu)
    launcher.fork = launcher.spawn = start
    with ThreadPoolExecutor() as pool:
        assert not any(pool.map(launch, sizes))
    assert sorted(len(set(each)) for each in given) == list(sizes)
    assert sorted(gpu for each in given for gpu in each) == list(wanted)


@pytest.mark.parametrize("given", ["0", "-1", "1.5", "many"])
def test_a_wrong_number_of_jobs_per_gpu_is_named(project, given):
    with pytest.raises(UserError, match="jobs_per_gpu"):
        project.run("--config", f"jobs_per_gpu={given}")


def test_the_process_that_jobs_are_forked_from_leaves_cuda_alone():
    program = f"""
import importlib, torch
torch._C._cuda_getDeviceCount = torch._C._cuda_init = torch.cuda.is_available = lambda: print("CUDA")
for name in {PRELOADED}:
    importlib.import_module(name)
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b""
