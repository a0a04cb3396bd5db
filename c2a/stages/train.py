"""`pretrain` and `train`: one phase of a method."""

import importlib
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import torch
from safetensors.numpy import load_file as load_arrays

from c2a.config.sections import Augment, Model, Optimiser, Predict
from c2a.data.augment import crop_image, crop_maps
from c2a.data.packs import Pack
from c2a.data.streams import Crop, MapStream, Steps, Stream, unlabelled_images
from c2a.hashing import write_json
from c2a.job import Job
from c2a.methods.base import HEAD_OF, Context, Method
from c2a.models.file import ARTIFACTS_FILE, MODEL_FILE, Description, load_model, save_model, save_tensors
from c2a.models.network import Network
from c2a.models.processes import local_rows, rank, world_size
from c2a.training.loop import Trainer
from c2a.training.parallel import process_group


def open_streams(job: Job) -> dict[str, Stream]:
    packs = {role: Pack(job.parent(role)) for role in job.settings["streams"]}
    masks = {role: Pack(job.parent(f"{role}_masks")) for role in packs if role in HEAD_OF}
    withheld = job.settings.get("withheld", [])

    def images(role: str) -> list[str]:
        if role in masks:
            return masks[role].names
        labelled = masks.get("source" if role == "unlabelled_source" else "labelled")
        return unlabelled_images(packs[role], labelled.names if labelled else [], withheld)

    drawn = job.settings["drawn"]
    kind = MapStream if job.settings["cached"] else Stream
    return {role: kind(pack, images(role), masks.get(role), drawn[role]) for role, pack in packs.items()}


def cropper(job: Job, stride: int) -> Crop:
    augment = Augment(**job.settings["augment"])
    cells = [round(side / stride) for side in (augment.crop, augment.crop * augment.aspect)]
    if job.settings["cached"]:
        return partial(crop_maps, cells)
    return partial(crop_image, augment)


def start_network(job: Job) -> Network:
    model = Model(**job.settings["model"] | {"weights": job.local["weights"]})
    network = Network(model, job.settings["classes"], load="weights" not in job.parents)
    if "weights" in job.parents:
        network.start_from(load_model(job.parent("weights") / MODEL_FILE)[0])
    return network


def build_method(job: Job, masks: dict[str, Pack]) -> Method:
    pixels = {role: np.array(each.notes["pixels"]) for role, each in masks.items()}
    centres = load_arrays(job.parent("centres") / "centres.safetensors") if "centres" in job.parents else {}
    context = Context(
        resolve_name(job.settings["method_type"])(**job.settings["method"]),
        job.settings["steps"],
        pixels,
        centres,
    )
    name = job.settings["objective"].partition(".")[2] or "Objective"
    return getattr(importlib.import_module(job.modules[1]), name)(start_network(job), context)


def label_counts(job: Job, masks: dict[str, Pack]) -> dict[str, dict[str, int]]:
    """The pixels of each class that each head could learn from."""
    return {
        HEAD_OF[role]: dict(zip(job.settings["classes"][HEAD_OF[role]], each.notes["pixels"], strict=True))
        for role, each in masks.items()
    }


def describe(job: Job, shots: Pack | None) -> Description:
    predict = Predict(**job.settings.get("predict", {}))
    return Description(
        model=Model(**job.settings["model"]),
        precision=job.settings["precision"],
        predict=predict,
        classes=job.settings["classes"],
        colours=job.settings.get("colours", []),
        labelled=shots.names if shots else [],
        labelled_side=shots.notes["largest_side"] if shots else None,
    )


@process_group()
def run(job: Job, folder: Path) -> None:
    settings = job.settings
    torch.manual_seed(settings["seed"])
    streams = open_streams(job)
    masks = {role: stream.masks for role, stream in streams.items() if stream.masks}
    method = build_method(job, masks)
    trainer = Trainer(method, Optimiser(**settings["optimiser"]), settings["precision"])
    crop, slots = cropper(job, method.network.encoder.stride), local_rows(settings["batch"] // world_size())
    data = Steps(streams, crop, settings["batch"], settings["seed"], slots)
    trainer.fit(data, folder / "scratch", job.local["checkpoint_every"], job.local["title"])
    if rank() == 0:
        trainer.history.write(folder)
        write_json(folder / "labels.json", label_counts(job, masks))
        save_model(folder / MODEL_FILE, method.result, describe(job, masks.get("labelled")))
        if artifacts := method.artifacts():
            save_tensors(folder / ARTIFACTS_FILE, artifacts)
