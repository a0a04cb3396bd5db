"""`features`: a seeded sample of the pretrained network's feature vectors over the unlabelled target."""

from pathlib import Path

import h5py
import numpy as np
import torch

from c2a.data.packs import Pack
from c2a.data.streams import unlabelled_images
from c2a.models.device import best_device
from c2a.models.file import MODEL_FILE, load_model
from c2a.models.precision import autocast
from c2a.progress import track
from c2a.stages.specs import FeaturesConfig, FeaturesInputs, Runtime


@torch.no_grad()
def run(config: FeaturesConfig, inputs: FeaturesInputs, runtime: Runtime, out: Path) -> None:
    device, rng = best_device(), np.random.default_rng(config.seed)
    network, description = load_model(inputs.weights / MODEL_FILE)
    network.place(device)
    pack, width = Pack(inputs.images), network.width
    names = unlabelled_images(pack, description.labelled, config.withheld)
    quotas = np.diff(np.linspace(0, config.count, len(names) + 1).round()).astype(int)
    wanted = [(name, quota) for name, quota in zip(names, quotas, strict=True) if quota]
    with h5py.File(out / "features.h5", "w") as file, autocast(description.precision, device):
        sample = file.create_dataset(
            "vectors", (0, width), np.float32, maxshape=(None, width), chunks=(64, width)
        )
        for name, quota in track(wanted, runtime.title, len(wanted)):
            stored = torch.from_numpy(pack[name]).to(device).permute(2, 0, 1)[None]
            maps = network.from_cache(stored) if config.cached else network.encode(stored)
            vectors = network.neck(maps)[0].flatten(1).T
            kept = vectors[torch.from_numpy(rng.permutation(len(vectors))[:quota])].float().cpu().numpy()
            sample.resize(len(sample) + len(kept), axis=0)
            sample[-len(kept) :] = kept
