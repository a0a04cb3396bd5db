"""Small projects. Snakemake always schedules their jobs, as a command or inside the test's process."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from c2a.config.params import merge, nested
from c2a.data import scenes
from c2a.hashing import Hashes
from c2a.job import HASHES
from c2a.pipeline import runner
from c2a.pipeline.launch import Launcher
from c2a.pipeline.planner import Plan
from c2a.pipeline.workflow import Pipeline
from c2a.project import create_project
from c2a.stages.specs import VERSIONED
from tests.settings import RESNET

ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "test@example.org" for role in ("AUTHOR", "COMMITTER")},
}


def declaration(domain):
    return {
        "root": f"data/{domain}",
        **{split: {"images": f"images/{split}", "masks": f"masks/{split}"} for split in ("train", "val")},
        "classes": {name: index for index, name in enumerate(scenes.CLASSES[domain])},
    }


PARAMS = {
    "datasets": {domain: declaration(domain) for domain in scenes.CLASSES},
    "model": RESNET,
    "precision": "float32",
    "batch": 2,
    "augment": {"crop": 32, "views": 1},
    "optimiser": {"lr": 1e-3, "warmup": 0},
    "predict": {"flip": False, "refine": False},
    "pretrain": {"steps": 2},
    "features": {"cells": 200},
    "centres": {"clusters": 3, "dimensions": 8},
    "train": {"steps": 4, "checkpoint_every": 2},
    "experiments": {
        "few": {
            "source": "streets",
            "bridge": "dashcam",
            "target": "rooms",
            "grid": {"method": "c2a", "shots": 2},
        }
    },
}


def write_scenes(folder):
    for domain in scenes.CLASSES:
        scenes.write_scenes(folder / domain, domain, {"train": 6, "val": 2})


def save(path, pixels, **options):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    picture.save(path, **options)
    return path


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8)


def command(*words, cwd=".", ok=True, **options):
    """Its output, with both streams together."""
    options = {
        "env": ENVIRONMENT,
        "text": True,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.STDOUT,
    } | options
    done = subprocess.run(list(map(str, words)), cwd=cwd, **options)
    assert (done.returncode == 0) == ok, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def contents(root, pattern="**/*"):
    return {
        str(path.relative_to(root)): path.read_bytes() for path in Path(root).glob(pattern) if path.is_file()
    }


def jobs_in(log):
    """Packs are a local cache, so they do not count as work."""
    return Counter(name for name in re.findall(r"rule (\w+):", log) if name in VERSIONED)


class Project:
    def __init__(self, root, params=PARAMS):
        self.root, self.params = Path(root), json.loads(json.dumps(params))
        create_project(self.root, yaml.safe_dump(params, sort_keys=False).encode())

    @classmethod
    def opened(cls, root):
        """One that exists, with its own files."""
        project = cls.__new__(cls)
        project.root, project.params = Path(root), yaml.safe_load(Path(root, "params.yaml").read_text())
        return project

    def set(self, **changes):
        """`train__steps=3` sets train.steps, and `grid=` replaces the experiment's grid."""
        if "grid" in changes:
            next(iter(self.params["experiments"].values()))["grid"] = changes.pop("grid")
        for key, value in changes.items():
            self.params = merge(self.params, nested(key.replace("__", "."), value))
        (self.root / "params.yaml").write_text(yaml.safe_dump(self.params, sort_keys=False))
        return self

    def command(self, *words, **options):
        return command(*words, cwd=self.root, **options)

    def snakemake(self, *options):
        return jobs_in(self.command("snakemake", "--cores=1", *options))

    def plan(self, experiment=None):
        with contextlib.chdir(self.root):
            return Plan(Hashes(HASHES), experiment)

    def jobs(self, stage):
        return [job for job in self.plan().graph.jobs.values() if job.stage.name == stage]

    def run(self, *options, experiment=None):
        """The stages that ran. Jobs run in this process, which spares each an import of torch."""
        from snakemake.cli import args_to_api, parse_args

        ran, errors, pipelines, start = Counter(), [], [], Pipeline.__init__

        def run_here(launcher, job, *_):
            try:
                runner.run(job, 1)
            except Exception as error:
                errors.append(error)
                return 1
            ran[job.stage] += job.stage in VERSIONED
            return 0

        def remember(pipeline, workflow):
            pipelines.append(pipeline)
            start(pipeline, workflow)

        options = [*options, "--cores=1", *([f"--config=experiment={experiment}"] if experiment else [])]
        with (
            contextlib.chdir(self.root),
            pytest.MonkeyPatch.context() as patch,
            contextlib.ExitStack() as after,
        ):
            patch.setattr(Launcher, "run", run_here)
            patch.setattr(Pipeline, "__init__", remember)
            patch.setattr(sys, "tracebacklimit", 1000, raising=False)
            after.callback(signal.signal, signal.SIGINT, signal.getsignal(signal.SIGINT))
            after.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
            after.callback(lambda: [each.lock.close() for each in pipelines if each.lock])
            try:
                parser, arguments = parse_args(options)
                succeeded = args_to_api(arguments, parser)
            except SystemExit as exit:
                errors.append(exit.__context__)
        if errors:
            raise errors[0]
        assert succeeded
        return +ran

    @property
    def runs(self):
        metrics = json.loads((self.root / "results/metrics.json").read_text())
        return {name: run for experiment in metrics.values() for name, run in experiment.items()}

    @property
    def model(self):
        return self.root / next(iter(self.runs.values()))["model"]

    @property
    def report(self):
        return (self.root / "results/report.html").read_text()
