"""Score against time for c2a's default, a random forest and a U-Net, on the targets of peers.yaml.

    pip install segmentation-models-pytorch
    python benchmarks/peers.py FOLDER --data data

FOLDER gets a file of scores for each tool and target, and peers.svg. What is there already is not run again.
Each tool runs on one core, and the clock is its processor time, so other work on the machine does not count.
The peers learn from the shots of c2a's seed 0.
"""

import argparse
import json
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import yaml

from c2a.config.datasets import Dataset
from c2a.data.formats.base import open_dataset
from c2a.data.splits import draw

PARAMS = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text())
UPRIGHT = ("nyuv2", "camvid")  # the U-Net's crops of the others are also turned
FOREST_PIXELS = 4_000_000  # of a larger scored set, the forest classifies an even grid
Pairs = list[tuple[np.ndarray, np.ndarray]]


class Target:
    def __init__(self, name: str, data: Path) -> None:
        self.name = name
        self.declared = PARAMS["datasets"][name] | {"root": str((data / name).resolve())}
        self.dataset = open_dataset(name, Dataset(**self.declared))
        self.classes = len(self.declared["classes"])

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


def run_forest(target: Target, minutes: float) -> list[dict]:
    from forest import train_forest

    val = target.read("val")
    stride = math.ceil(math.sqrt(sum(mask.size for _, mask in val) / FOREST_PIXELS))
    began = time.process_time()
    predict = train_forest(target.shots(), stride)
    return [{"seconds": time.process_time() - began} | target.score(predict, val, stride)]


def run_unet(target: Target, minutes: float) -> list[dict]:
    from unet import train_unet

    val = target.read("val")
    models = train_unet(target.shots(), target.classes, target.name in UPRIGHT, minutes)
    return [{"seconds": seconds} | target.score(predict, val) for seconds, predict in models]


TOOLS = {"forest": run_forest, "unet": run_unet}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--data", type=Path, default=Path("data"), help="the folder that holds the datasets")
    parser.add_argument("--tools", nargs="*", default=list(TOOLS), choices=TOOLS)
    parser.add_argument("--targets", nargs="+", default=list(PARAMS["experiments"]))
    parser.add_argument("--minutes", type=float, default=20, help="of the U-Net's training")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.targets:
        for tool in arguments.tools:
            if not (file := arguments.folder / f"{name}-{tool}.json").exists():
                file.write_text(json.dumps(TOOLS[tool](Target(name, arguments.data), arguments.minutes)))


if __name__ == "__main__":
    main()
