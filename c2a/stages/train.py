"""`pretrain` and `train`: one phase of a method."""

import importlib
from functools import partial
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file as load_arrays
from safetensors.torch import load_file

from c2a.config.sections import Augment, Model, Optimiser, Predict
from c2a.data.augment import crop_image, crop_maps
from c2a.data.packs import Pack
from c2a.data.streams import Crop, Steps, Stream, unlabelled_images
from c2a.job import Job
from c2a.methods.base import Context
from c2a.models.file import MODEL_FILE, Description, save_model
from c2a.models.network import Network
from c2a.training.loop import Trainer


def open_stream(job: Job, role: str) -> Stream:
    packs = [Pack(job.parent(name)) for name in (role, f"{role}_views") if name in job.parents]
    if f"{role}_masks" in job.parents:
        masks = Pack(job.parent(f"{role}_masks"))
        return Stream(packs, masks.names, masks)
    if role == "unlabelled":
        return Stream(packs, unlabelled_images(packs[0], shots(job), job.settings.get("withheld", [])), None)
    return Stream(packs, packs[0].names, None)


def shots(job: Job) -> list[str]:
    return Pack(job.parent("labelled_masks")).names if "labelled_masks" in job.parents else []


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
        network.load_state_dict(load_file(job.parent("weights") / MODEL_FILE), strict=False)
    return network


def run(job: Job, folder: Path) -> None:
    settings = job.settings
    torch.manual_seed(settings["seed"])
    streams = {role: open_stream(job, role) for role in settings["streams"]}
    context = Context(
        settings["method"],
        settings["steps"],
        pixels={role: np.array(each.masks.notes["pixels"]) for role, each in streams.items() if each.masks},
        centres=load_arrays(job.parent("centres") / "centres.safetensors")
        if "centres" in job.parents
        else {},
    )
    network = start_network(job)
    method = importlib.import_module(job.modules[1]).Objective(network, context)
    trainer = Trainer(method, Optimiser(**settings["optimiser"]), settings["precision"])
    data = Steps(streams, cropper(job, network.encoder.stride), settings["batch"], settings["seed"])
    trainer.fit(data, folder / "scratch/checkpoint.pt", job.local["checkpoint_every"], job.local["title"])
    trainer.history.write(folder)
    description = Description(
        model=Model(**settings["model"]),
        precision=settings["precision"],
        predict=Predict(**settings.get("predict", {})),
        classes=settings["classes"],
        colours=settings.get("colours", []),
        labelled=shots(job),
    )
    save_model(folder / MODEL_FILE, method.result, description)
