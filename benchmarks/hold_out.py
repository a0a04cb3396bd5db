"""Splits a dataset's training images in two, so that settings are tuned without its `val`.

python benchmarks/hold_out.py data/nyuv2 data/nyuv2_tuning
"""

import shutil
import sys
from pathlib import Path

RUN = 20  # neighbouring files show the same scene, so they are held out together


def hold_out(dataset: Path, copy: Path) -> None:
    for kind in ("images", "masks"):
        for position, file in enumerate(sorted((dataset / kind / "train").iterdir())):
            folder = copy / kind / ("val" if position // RUN % 4 == 3 else "train")
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, folder / file.name)


if __name__ == "__main__":
    hold_out(*map(Path, sys.argv[1:]))
