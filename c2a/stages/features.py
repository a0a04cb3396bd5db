"""`features`: an even, seeded sample of the pretrained network's cells over the unlabelled target."""

from pathlib import Path

import h5py
import numpy as np
import torch

from c2a.data.packs import Pack
from c2a.data.streams import unlabelled_images
from c2a.job import Job
from c2a.models.file import MODEL_FILE, load_model
from c2a.models.hardware import autocast, best_device
from c2a.models.network import in_compute_type
from c2a.progress import track


@torch.no_grad()
def run(job: Job, folder: Path) -> None:
    device, rng = best_device(), np.random.default_rng(job.settings["seed"])
    network, description = load_model(job.parent("weights") / MODEL_FILE)
    network.place(device)
    pack = Pack(job.parent("unlabelled"))
    names = unlabelled_images(pack, description.labelled, job.settings["withheld"])
    quotas = np.diff(np.linspace(0, job.settings["cells"], len(names) + 1).round()).astype(int)
    wanted = [(name, quota) for name, quota in zip(names, quotas, strict=True) if quota]
    with h5py.File(folder / "features.h5", "w") as file, autocast(description.precision, device):
        sample = file.create_dataset(
            "cells",
            (0, network.width),
            np.float32,
            maxshape=(None, network.width),
            chunks=(64, network.width),
        )
        for name, quota in track(wanted, job.local["title"], len(wanted)):
            inputs = torch.from_numpy(pack[name]).to(device).permute(2, 0, 1)[None]
            cells = (
                network.neck(in_compute_type(inputs) if job.settings["cached"] else network.encode(inputs))[0]
                .flatten(1)
                .T
            )
            kept = cells[torch.from_numpy(rng.permutation(len(cells))[:quota])].float().cpu().numpy()
            sample.resize(len(sample) + len(kept), axis=0)
            sample[-len(kept) :] = kept
