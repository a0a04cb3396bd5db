"""Score against time for c2a's default, a random forest and a U-Net, on the targets of peers.yaml.

    pip install segmentation-models-pytorch
    python benchmarks/peers.py FOLDER --data data
    python benchmarks/peers.py OTHER --strokes --tools c2a forest --targets alloy cracks membranes weeds

FOLDER gets a file of scores for each tool and target, and peers.svg. What is there already is not run again.
Each tool runs on one core, and the clock is its processor time, so other work on the machine does not count.
It runs from the files to a model, and leaves out scoring. The peers learn from the shots of c2a's seed 0.
"""

import argparse
import json
import math
import shutil
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import yaml
from clock import processor_seconds
from PIL import Image
from strokes import strokes

from c2a.config.datasets import Dataset
from c2a.data.formats.base import open_dataset
from c2a.data.masks import VOID
from c2a.data.splits import draw
from c2a.memory import keep_freed_memory
from c2a.project import create_project

PARAMS = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
UPRIGHT = ("nyuv2", "camvid")  # the U-Net's crops of the others are also turned
FOREST_PIXELS = 1_100_000  # of a larger scored set, the forest classifies an even grid
Pairs = list[tuple[np.ndarray, np.ndarray]]


class Target:
    def __init__(self, name: str, declared: dict) -> None:
        self.name, self.declared = name, declared
        self.dataset = open_dataset(name, Dataset(**declared))
        self.classes = len(declared["classes"])

    def with_strokes(self, root: Path) -> "Target":
        """A copy whose training masks are strokes. The dataset's masks must hold class indices."""
        if not root.exists():
            shutil.copytree(self.declared["root"], root, copy_function=shutil.copyfile)
            for seed, file in enumerate(sorted((root / self.declared["train"]["masks"]).iterdir())):
                Image.fromarray(strokes(np.array(Image.open(file)), np.random.default_rng(seed))).save(file)
        return Target(self.name, self.declared | {"root": str(root), "ignore": [VOID]})

    def read(self, split: str, shots: int | str = "all") -> Pairs:
        samples = {sample.name: sample for sample in self.dataset.samples(split)}
        names = list(samples) if shots == "all" else draw(list(samples), int(shots), 0, None, self.name)
        return [(self.dataset.image(samples[name]), self.dataset.labels(samples[name])[0]) for name in names]

    def shots(self) -> Pairs:
        return self.read("train", PARAMS["experiments"][self.name]["grid"]["shots"])

    def score(self, predict: Callable[[np.ndarray], np.ndarray], val: Pairs, stride: int = 1) -> dict:
        counts = sum(
            np.bincount(
                (mask[::stride, ::stride].astype(int) * self.classes + predict(image)).ravel(),
                minlength=256 * self.classes,
            )
            for image, mask in val
        )
        matrix = counts[: self.classes**2].reshape(self.classes, -1)
        iou = 100 * np.diag(matrix) / (matrix.sum(0) + matrix.sum(1) - np.diag(matrix))
        return {"miou": float(np.nanmean(iou)), "iou": iou.tolist()}


def run_forest(target: Target, options: argparse.Namespace) -> list[dict]:
    from forest import train_forest

    val = target.read("val")
    stride = math.ceil(math.sqrt(sum(mask.size for _, mask in val) / FOREST_PIXELS))
    began = time.process_time()
    predict = train_forest(target.shots(), stride)
    return [{"seconds": time.process_time() - began} | target.score(predict, val, stride)]


def run_unet(target: Target, options: argparse.Namespace) -> list[dict]:
    from unet import train_unet

    val = target.read("val")
    models = train_unet(target.shots(), target.classes, target.name in UPRIGHT, options.minutes)
    return [{"seconds": seconds} | target.score(predict, val) for seconds, predict in models]


def run_c2a(target: Target, options: argparse.Namespace) -> list[dict]:
    """An entry for each seed. The first is timed from an empty cache."""
    project, experiment = options.folder / target.name, PARAMS["experiments"][target.name]
    shutil.rmtree(project, ignore_errors=True)

    def snakemake(seeds: list[int], *targets: str) -> float:
        params = {
            "datasets": {target.name: target.declared},
            "experiments": {"peers": experiment | {"grid": experiment["grid"] | {"seed": seeds}}},
        } | ({"model": {"backbone": options.backbone}} if options.backbone else {})
        create_project(project, b"")
        (project / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))
        return processor_seconds(["snakemake", "--cores=1", *targets], project)

    first = f"recommended-shots{experiment['grid']['shots']}-seed0"
    times = {"seconds": snakemake([0], f"results/train/peers/{first}/model.safetensors")}
    times["scoring_seconds"] = snakemake([0])
    if options.seeds > 1:
        snakemake(list(range(options.seeds)))
    scores = (
        json.loads(file.read_text()) for file in sorted(project.glob("results/evaluate/*/*/scores.json"))
    )
    return [times | {key: each[key] for key in ("miou", "iou")} for each in scores]


TOOLS = {"c2a": run_c2a, "forest": run_forest, "unet": run_unet}


def draw_scores(results: dict[str, dict[str, list[dict]]], file: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    styles = {"c2a": ("c2a", "#D55E00", "o"), "forest": ("random forest", "#009E73", "s")}
    styles["unet"] = ("U-Net", "#0072B2", ".")
    figure = Figure(figsize=(10, 4.6), layout="constrained")
    *panels, legend = figure.subplots(2, 4).ravel()
    for axes, (name, tools) in zip(panels, results.items(), strict=False):
        for tool, points in tools.items():
            minutes, scores = [each["seconds"] / 60 for each in points], [each["miou"] for each in points]
            label, colour, marker = styles[tool]
            axes.plot(minutes, scores, color=colour, marker=marker, ms=5, lw=tool == "unet", label=label)
        axes.set(title=name, xscale="log", xlim=(0.2, 25), xlabel="minutes on one core", ylabel="mIoU")
        axes.set_xticks([0.5, 1, 2, 5, 10, 20], ["0.5", "1", "2", "5", "10", "20"])
    legend.axis("off")
    legend.legend(*panels[0].get_legend_handles_labels(), loc="center", frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "c2a"}):
        figure.savefig(file, metadata={"Date": None})


def describe(tool: str, points: list[dict]) -> str:
    scores = [each["miou"] for each in points]
    if tool == "c2a" and scores[1:]:
        return (
            f"{statistics.mean(scores):.1f} ± {statistics.stdev(scores):.1f} in {points[0]['seconds']:.0f} s"
        )
    best = max(points, key=lambda each: each["miou"])
    return f"{best['miou']:.1f} in {best['seconds']:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=lambda text: Path(text).resolve())
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder that holds the datasets")
    parser.add_argument("--tools", nargs="*", default=list(TOOLS), choices=TOOLS)
    parser.add_argument("--targets", nargs="+", default=list(PARAMS["experiments"]))
    parser.add_argument("--minutes", type=float, default=20, help="of the U-Net's training")
    parser.add_argument("--seeds", type=int, default=3, help="of c2a")
    parser.add_argument("--backbone", help="of c2a, in place of its default")
    parser.add_argument("--strokes", action="store_true", help="label 2%% of the pixels with a brush")
    options, results = parser.parse_args(), {}
    keep_freed_memory()  # the peers get what jobs get
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in options.targets:
        target = Target(name, PARAMS["datasets"][name] | {"root": str((options.data / name).resolve())})
        target = target.with_strokes(options.folder / "data" / name) if options.strokes else target
        for tool in options.tools:
            if not (file := options.folder / f"{name}-{tool}.json").exists():
                file.write_text(json.dumps(TOOLS[tool](target, options)))
            results.setdefault(name, {})[tool] = points = json.loads(file.read_text())
            print(f"{name}, {tool}: {describe(tool, points)}", flush=True)
    draw_scores(results, options.folder / "peers.svg")


if __name__ == "__main__":
    main()
