"""`pack_images`: decoded images, at training scale or at their own size."""

from pathlib import Path

import numpy as np

from c2a.data.packs import write_pack
from c2a.data.parallel import parallel_map
from c2a.data.scale import rescale
from c2a.progress import track
from c2a.stages.packing import open_samples, refuse_changed_files
from c2a.stages.specs import PackImagesConfig, PackInputs, Runtime


def run(config: PackImagesConfig, inputs: PackInputs, runtime: Runtime, out: Path) -> None:
    assert runtime.files
    dataset, samples = open_samples(runtime.files, inputs)

    def read(name: str) -> tuple[str, np.ndarray]:
        image = dataset.image(samples[name], config.intensity)
        return name, rescale(image, config.short_side) if config.short_side else image

    write_pack(out, track(parallel_map(read, samples), runtime.title, len(samples)))
    refuse_changed_files(dataset, runtime.files)
