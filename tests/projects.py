"""Small projects, run either by the real commands or, faster, inside the test's process."""

import contextlib
import json
import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import yaml
from PIL import Image

from c2a.config.params import merge, nested
from c2a.data import scenes
from c2a.job import STAMP, STORE, frozen_job
from c2a.pipeline import runner, view
from c2a.pipeline.workflow import Pipeline
from c2a.project import create_project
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


def jobs_in(log):
    """Packs are a local cache, so they do not count as work."""
    return Counter(name for name in re.findall(r"rule (\w+):", log) if name not in ("all", "prepare"))


class Project:
    def __init__(self, root, params=PARAMS):
        self.root, self.params = Path(root), json.loads(json.dumps(params))
        create_project(self.root, yaml.safe_dump(params, sort_keys=False).encode())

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

    def plan(self, **config):
        workflow = SimpleNamespace(is_main_process=False, config=config)
        with contextlib.chdir(self.root):
            pipeline = Pipeline(workflow)
            pipeline.make_plan(config.get("experiment"))
        return pipeline

    def run(self, **config):
        """The stages that ran."""
        pipeline, ran = self.plan(**config), Counter()

        def make(job_id):
            if not (STORE / job_id / STAMP).exists():
                for parent in pipeline.jobs[job_id].parents.values():
                    make(parent)
                runner.run(frozen_job(job_id), 1)
                ran[pipeline.jobs[job_id].stage] += 1

        with contextlib.chdir(self.root):
            pipeline.freeze()
            for job_id in pipeline.names:
                make(job_id)
            view.update("all", pipeline.hashes)
        del ran["prepare"]
        return ran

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
