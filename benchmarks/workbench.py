"""Made-up photographs, projects around them, and clocks, for commands.py."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import yaml
from PIL import Image

from c2a.data.parallel import parallel_map
from c2a.project import create_project

CLASSES = 13
SIZES = {"tiny": (64, 48, "jpg"), "small": (640, 480, "jpg"), "large": (2048, 1024, "png")}
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def draw(root, split, number, size):
    """Patches of colour under grain, which cost a decoder about what a photograph does."""
    (width, height, suffix), rng = SIZES[size], np.random.default_rng([number, len(split)])
    patches = Image.fromarray(rng.integers(CLASSES, size=(6, 8), dtype=np.uint8))
    mask = patches.resize((width, height), Image.Resampling.NEAREST)
    colours = np.random.default_rng(0).integers(200, size=(CLASSES, 3), dtype=np.uint8)
    grain = Image.fromarray(rng.integers(50, size=(height // 3, width // 3, 3), dtype=np.uint8))
    pixels = colours[np.asarray(mask)] + np.asarray(grain.resize((width, height), Image.Resampling.BILINEAR))
    Image.fromarray(pixels).save(root / f"images/{split}/{number}.{suffix}", quality=90, compress_level=3)
    mask.save(root / f"masks/{split}/{number}.png")


def photos(home, size, train, val=2):
    """A dataset's declaration. Its files are drawn once."""
    root, counts = home / f"{size}-{train}-{val}", {"train": train, "val": val}
    if not (root / "done").exists():
        for split, count in counts.items():
            for kind in ("images", "masks"):
                (root / kind / split).mkdir(parents=True, exist_ok=True)
            list(parallel_map(lambda number, split=split: draw(root, split, number, size), range(count)))
        (root / "done").touch()
    splits = {split: {"images": f"images/{split}", "masks": f"masks/{split}"} for split in counts}
    return {"root": str(root), "classes": {f"class{index}": index for index in range(CLASSES)}, **splits}


def project(folder, params, fresh=True):
    if fresh:
        shutil.rmtree(folder, ignore_errors=True)
    create_project(folder, b"")
    (folder / "params.yaml").write_text(yaml.safe_dump(params, sort_keys=False))
    return folder


def seconds(action, repeats=1):
    def once():
        began = time.perf_counter()
        action()
        return time.perf_counter() - began

    return float(np.median([once() for _ in range(repeats)]))


def command(folder, *words, fails=False):
    done = subprocess.run(list(map(str, words)), cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stderr


def timed(folder, *words, repeats=1, fails=False):
    return seconds(lambda: command(folder, *words, fails=fails), repeats)


def seconds_and_memory(folder, *words):
    """The memory is the largest process's, looked at ten times a second."""
    began, peak, quiet = time.perf_counter(), 0, subprocess.DEVNULL
    with psutil.Popen(
        list(map(str, words)), cwd=folder, env=ENVIRONMENT, stdout=quiet, stderr=quiet
    ) as started:
        while started.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, *(each.memory_info().rss for each in (started, *started.children(True))))
            time.sleep(0.1)
    assert not started.returncode
    return np.array([time.perf_counter() - began, peak])


def stamps(folder, stage):
    """Of the stage's finished jobs. Their seconds run from after the imports until the result is written."""
    return [json.loads(path.read_text()) for path in folder.glob(f".c2a/store/{stage}/*/stamp.json")]
