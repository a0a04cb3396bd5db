"""Times what users wait for, through the real commands and beside plain code for the same work.

    python benchmarks/commands.py DIR [ROW...]

DIR keeps the made-up data between runs. Each figure is a line of JSON.
"""

import argparse
import contextlib
import json
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import patch

import numpy as np
import yaml
from PIL import Image
from workbench import CLASSES, command, photos, project, seconds, seconds_and_memory, stamps, timed

from c2a.config.params import merge
from c2a.hashing import Hashes
from c2a.job import HASHES, STORE
from c2a.memory import keep_freed_memory
from c2a.pipeline.planner import Plan
from c2a.project import preset_file

DEMO = yaml.safe_load(preset_file("demo").read_text())
ONE_STEP = {"pretrain": {"steps": 1}, "train": {"steps": 1}}
TINY = {key: DEMO[key] for key in ("model", "batch", "augment", "predict")} | ONE_STEP
DEEPLAB = merge(TINY, {"model": {"backbone": "resnet18", "short_side": 336}})
RECIPE = {"model": {"pretrained": False}, "embed": {"images": 2}, "augment": {"views": 1}} | ONE_STEP
CORES = len(os.sched_getaffinity(0))
SNAKEMAKE = ("snakemake", f"--cores={CORES}")


def experiment(dataset, settings, **grid):
    needs_source = grid.get("method", "target_only") not in ("recommended", "target_only")
    planned = {"target": "photos", "grid": grid} | ({"source": "photos"} if needs_source else {})
    return {"datasets": {"photos": dataset}, **settings, "experiments": {"timed": planned}}


def study(home):
    """Alone, one seed of each distinct run is timed, and counted as often as the grid holds it."""

    def run(**grid):
        params = merge(DEMO, {"experiments": {"few_shot": {"grid": grid}}})
        return timed(project(home / "study", params), *SNAKEMAKE)

    baselines = sum(run(method=method, seed=0) for method in ("target_only", "finetune", "joint"))
    clustered = sum(run(method="c2a", seed=0, **{"centres.clusters": count}) for count in (5, 10, 20))
    together = run(seed=[0, 1, 2], **{"centres.clusters": [5, 10, 20]})
    yield {
        "seconds": together,
        "share_of_36_cells_alone": together / (9 * baselines + 3 * clustered),
        "share_of_18_distinct_runs_alone": together / (3 * baselines + 3 * clustered),
    }


def idle(home):
    folder = home / "idle"
    dataset = photos(folder / "data", "tiny", 25_000)
    grid = {"method": "joint", "shots": [1, 2, 3, 4, 5], "seed": [0, 1, 2], "batch": list(range(1, 11))}
    project(folder, experiment(dataset, TINY, **grid), fresh=False)
    command(folder, "git", "init")
    command(folder, *SNAKEMAKE)
    jobs = len(stamps(folder, "train") + stamps(folder, "evaluate"))
    yield {"jobs": jobs, "images": 25_000, "seconds": timed(folder, *SNAKEMAKE, repeats=3)}


def answers(home):
    folder = project(home / "wrong", merge(DEMO, {"train": {"stepz": 1}}))
    yield {
        "help_seconds": timed(folder, "c2a", "--help", repeats=5),
        "refusal_seconds": timed(folder, *SNAKEMAKE, repeats=3, fails=True),
    }


def reading(home):
    """The decoder's limit is a thread a core that only decodes the files."""

    def decode(path):
        with Image.open(path) as picture:
            picture.load()

    def plain_check(image, mask):
        np.asarray(Image.open(image).convert("RGB"))
        np.bincount(np.asarray(Image.open(mask)).ravel(), minlength=256)

    def plain_packing(image, mask):
        picture = Image.open(image).convert("RGB")
        size = (round(336 * picture.width / picture.height), 336)
        out.write(picture.resize(size, Image.Resampling.BILINEAR).tobytes())
        labels = np.asarray(Image.open(mask).resize(size, Image.Resampling.NEAREST))
        out.write(np.arange(CLASSES, dtype=np.uint8)[labels].tobytes())

    for size, count in (("small", 2000), ("large", 120)):
        dataset = photos(home, size, count)
        settings = merge(TINY, {"model": {"short_side": 336}})
        folder = project(home / "reading", experiment(dataset, settings, method="target_only"))
        images, masks = (
            sorted(Path(dataset["root"], kind, "train").iterdir()) for kind in ("images", "masks")
        )
        with ThreadPoolExecutor(CORES) as pool, (folder / "plain").open("wb") as out:
            limit = seconds(lambda: list(pool.map(decode, images + masks)))  # noqa: B023
            plain = [seconds(lambda: list(map(each, images, masks))) for each in (plain_check, plain_packing)]  # noqa: B023
        checking = timed(folder, "c2a", "check")
        command(folder, *SNAKEMAKE)
        packing = sum(stamp["seconds"] for stamp in stamps(folder, "pack_*"))
        for name, ours, theirs in zip(("check", "packing"), (checking, packing), plain, strict=True):
            yield {
                "command": name,
                "images": size,
                "speedup": theirs / ours,
                "share_of_decoder": limit / ours,
            }


def bare_seconds(model, image, passes):
    """The network on one image that is in memory already, at training scale."""
    import torch

    import c2a
    from c2a.data.images import read_image
    from c2a.data.scale import rescale
    from c2a.models.precision import autocast

    segmenter = c2a.load(model)
    network, device = segmenter.network, segmenter.mapper.device
    pixels = rescale(read_image(image), segmenter.description.model.short_side)
    pixels = torch.from_numpy(pixels).permute(2, 0, 1)[None].to(device)

    def forward():
        with torch.no_grad(), autocast("auto", device):
            network.logits(network.neck(network.encode(pixels)), "target").sum().item()

    return passes * seconds(forward, repeats=7)


def networks(home):
    """`predict` is timed without its start, which a run on one image measures."""
    for name, settings, method, size, count in (
        ("deeplab", DEEPLAB, "c2a", "small", 30),
        ("deeplab", DEEPLAB, "c2a", "large", 20),
        ("recipe", RECIPE, "recommended", "small", 12),
        ("recipe", RECIPE, "recommended", "large", 3),
    ):
        dataset = photos(home, size, count + 1, count)
        folder = project(home / "networks", experiment(dataset, settings, method=method, shots=1))
        command(folder, *SNAKEMAKE)
        model, images = next(folder.glob("results/train/*/*/model.*")), Path(dataset["root"], "images/train")
        one = next(images.iterdir())
        start, whole = (
            timed(folder, "c2a", "predict", model, each, "--out", each.stem) for each in (one, images)
        )
        took = {"predict": whole - start, "evaluate": stamps(folder, "evaluate")[0]["seconds"]}
        if name == "recipe":  # its encoder runs in `embed`
            took["evaluate"] += sum(
                json.loads(path.read_text())["seconds"]
                for path in folder.glob("results/embed/*/val/stamp.json")
            )
        else:  # it reads as many images, the shot being left out
            took["features"] = stamps(folder, "features")[0]["seconds"]
        bare = count * bare_seconds(model, one, passes=2 if name == "recipe" else 1)
        shares = {f"{stage}_share": bare / each for stage, each in took.items()}
        yield {"network": name, "images": size, "predict_seconds_for_one": start, **shares}


def centres(home):
    """Vectors with a falling spectrum around forty kinds. Both sides do 25 iterations at most, once."""
    from sklearn.cluster import KMeans
    from sklearn.decomposition import PCA
    from sklearn.metrics import pairwise_distances_argmin

    from c2a.stages.centres import fit

    for count, width in ((100_000, 512), (50_000, 2048)):
        rng, spectrum = np.random.default_rng(0), np.arange(1, width + 1, dtype=np.float32) ** -0.5
        kinds = rng.standard_normal((40, width), np.float32)[rng.integers(40, size=count)]
        turn = np.linalg.qr(rng.standard_normal((width, width), np.float32)).Q
        vectors = (((kinds + rng.standard_normal(kinds.shape, np.float32)) * spectrum) @ turn).clip(min=0)
        took, inertia = np.zeros(2), np.zeros(2)
        for seed in range(3):
            began = time.perf_counter()
            reduced = PCA(128, random_state=seed).fit_transform(vectors)
            theirs = KMeans(10, max_iter=25, random_state=seed).fit(reduced)
            between, ours = time.perf_counter(), fit(vectors, 10, 128, 25, seed)
            took += between - began, time.perf_counter() - between
            nearest = pairwise_distances_argmin(vectors @ ours["weight"].T + ours["bias"], ours["centres"])
            # Both partitions are judged in scikit-learn's space.
            inertia += [
                sum(reduced[labels == k].var(0).sum() * (labels == k).sum() for k in set(labels))
                for labels in (theirs.labels_, nearest)
            ]
        yield {"vectors": [count, width], "speedup": took[0] / took[1], "inertia": inertia[1] / inertia[0]}


def waiting(home):
    """A finished training job runs again here, with a clock on its steps and one on its whole loop."""
    from c2a.stages import train
    from c2a.training.loop import Trainer

    def clocked(method):
        def run(*arguments):
            began = time.perf_counter()
            result = method(*arguments)
            took[method.__name__] += time.perf_counter() - began
            return result

        return patch.object(Trainer, method.__name__, run)

    deeplab = merge(DEEPLAB, {"augment": {"crop": 224}})
    for name, settings, method, steps in (
        ("recipe", RECIPE, "recommended", 150),
        ("deeplab", deeplab, "joint", 5),
    ):
        folder = project(
            home / "waiting", experiment(photos(home, "small", 31), settings, method=method, shots=4)
        )
        command(folder, *SNAKEMAKE)
        took = {"fit": 0.0, "step": 0.0}
        with contextlib.chdir(folder), clocked(Trainer.fit), clocked(Trainer.step):
            job = next(job for job in Plan(Hashes(HASHES)).graph.jobs.values() if job.stage.name == "train")
            config = job.config.model_copy(update={"steps": steps})
            train.run(config, job.inputs, job.runtime, STORE)
        yield {"network": name, "step_seconds": took["step"] / steps, "share": took["fit"] / took["step"] - 1}


def scaling(home):
    def costs(count):
        dataset = photos(home, "small", count, count)
        folder = project(home / "scaling", experiment(dataset, TINY, method="c2a", shots=5))
        found = {
            "snakemake": seconds_and_memory(folder, *SNAKEMAKE),
            "check": seconds_and_memory(folder, "c2a", "check"),
        }
        model, images = next(folder.glob("results/train/*/*/model.*")), Path(dataset["root"], "images/val")
        found["predict"] = seconds_and_memory(folder, "c2a", "predict", model, images, "--out", "out")
        shutil.rmtree(folder)
        return found

    few, many = costs(200), costs(2000)
    for name in few:
        yield {"command": name, **dict(zip(("time", "memory"), many[name] / few[name], strict=True))}


def main():
    rows = {row.__name__: row for row in (study, idle, answers, reading, networks, centres, waiting, scaling)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(rows)}; all by default")
    arguments = parser.parse_args()
    for name in arguments.rows or rows:
        for figures in rows[name](arguments.folder.absolute()):
            rounded = {
                key: round(each, 3) if isinstance(each, float) else each for key, each in figures.items()
            }
            print(json.dumps({"row": name, "cores": CORES} | rounded), flush=True)


if __name__ == "__main__":
    keep_freed_memory()  # the plain code gets what jobs get
    main()
