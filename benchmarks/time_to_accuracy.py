"""Score against wall time for the recommended recipe and for `self_training`, from an empty cache.

    python benchmarks/time_to_accuracy.py FOLDER --data data --cores 1

FOLDER gets a project for each method, `times.json` and `time_to_accuracy.svg`. After a kill, the same command
goes on from the last checkpoint and adds to the time. The clock covers packing, feature extraction and
training. It leaves out scoring, which is no part of getting a model.
"""

import argparse
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np
import yaml

from c2a.hashing import write_json
from c2a.project import create_project

PARAMS = Path(__file__).with_suffix(".yaml")
CHECKPOINTS = ".c2a/work/train/*/scratch/checkpoint.pt"


def make_project(folder: Path, method: str, data: Path) -> None:
    params = yaml.safe_load(PARAMS.read_text())
    params["experiments"] = {method: params["experiments"][method]}
    params["datasets"]["nyuv2"]["root"] = str(data.resolve() / "nyuv2")
    create_project(folder, yaml.safe_dump(params, sort_keys=False).encode())


def train(project: Path, cores: int) -> dict[str, float]:
    """The seconds at which each kept checkpoint, and the final model, existed."""
    ledger = project / "clock.json"
    clock = json.loads(ledger.read_text()) if ledger.exists() else {"spent": 0, "marks": {}}
    if "final" in clock["marks"]:
        return clock["marks"]
    began = time.monotonic() - clock["spent"]
    with subprocess.Popen(["snakemake", f"--cores={cores}", "results_train"], cwd=project) as run:
        while run.poll() is None:
            time.sleep(1)
            clock["spent"] = time.monotonic() - began
            for checkpoint in project.glob(CHECKPOINTS):
                if (name := f"{checkpoint.stat().st_mtime_ns}.pt") not in clock["marks"]:
                    shutil.copyfile(checkpoint, project / name)
                    clock["marks"][name] = clock["spent"]
            write_json(ledger, clock)
    if run.returncode:
        raise SystemExit("Training stopped. Run the same command again to resume.")
    clock["marks"]["final"] = clock["spent"]
    write_json(ledger, clock)
    return clock["marks"]


def score_final(project: Path, cores: int) -> float:
    subprocess.run(["snakemake", f"--cores={cores}"], cwd=project, check=True)
    (runs,) = json.loads((project / "results/metrics.json").read_text()).values()
    return next(iter(runs.values()))["miou"]


def score_checkpoint(project: Path, mark: str) -> float:
    """The mIoU of its teacher, which is the method's result."""
    import torch

    import c2a
    from c2a.config.params import read_datasets
    from c2a.data.formats.base import open_dataset
    from c2a.inference.metrics import confusion, scores

    segmenter = c2a.load(next(project.glob("results/train/*/*/model.safetensors")))
    state = torch.load(project / mark, "cpu", weights_only=True)["method"]
    teacher = {name.removeprefix("teacher."): each for name, each in state.items() if "teacher." in name}
    segmenter.network.load_state_dict(teacher)
    dataset = open_dataset("nyuv2", read_datasets(project / "params.yaml")["nyuv2"])
    matrices = (
        confusion(dataset.labels(sample)[0], segmenter.predict(sample.image), len(segmenter.classes))
        for sample in dataset.samples("val")
    )
    return scores(np.sum(list(matrices), 0))["miou"]


def draw(curves: dict[str, dict[str, list[float]]], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5, 3))
    axes = figure.subplots()
    for method, points in curves.items():
        axes.plot(*zip(*sorted(points.values()), strict=True), marker="o", label=method)
    axes.set(xlabel="minutes from an empty cache", ylabel="mIoU", xlim=(0, None))
    axes.legend(frameon=False)
    figure.savefig(file, bbox_inches="tight", metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder that holds nyuv2")
    parser.add_argument("--cores", type=int, default=os.cpu_count())
    parser.add_argument("--methods", nargs="+", default=["recommended", "self_training"])
    arguments = parser.parse_args()
    times = arguments.folder / "times.json"
    for method in arguments.methods:
        project = arguments.folder / method
        make_project(project, method, arguments.data)
        for mark, seconds in reversed(train(project, arguments.cores).items()):
            curves = json.loads(times.read_text()) if times.exists() else {}
            if mark not in curves.setdefault(method, {}):
                miou = (
                    score_final(project, arguments.cores)
                    if mark == "final"
                    else score_checkpoint(project, mark)
                )
                curves[method][mark] = [round(seconds / 60, 1), round(miou, 1)]
                write_json(times, curves, indent=1)
    draw(curves, arguments.folder / "time_to_accuracy.svg")
    print(json.dumps({method: sorted(points.values()) for method, points in curves.items()}))


if __name__ == "__main__":
    main()
