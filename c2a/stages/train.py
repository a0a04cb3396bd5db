"""`pretrain` and `train`: one phase of a method."""

from functools import partial
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import torch
from safetensors.numpy import load_file as load_arrays

from c2a.config.sections import Predict
from c2a.data.augment import crop_image, crop_maps
from c2a.data.detail_crops import DetailCrops
from c2a.data.label_statistics import LabelStatistics, measure_labels
from c2a.data.packs import Pack
from c2a.data.palette import distinct_colour
from c2a.data.streams import Cropper, MapStream, Steps, Stream, unlabelled_images
from c2a.hashing import write_json
from c2a.methods.base import HEAD_OF, Context, Method
from c2a.models.file import ARTIFACTS_FILE, MODEL_FILE, Description, load_model, save_model, save_tensors
from c2a.models.network import Network
from c2a.models.processes import local_rows, rank, world_size
from c2a.progress import log
from c2a.stages.monitor import Monitor
from c2a.stages.specs import Runtime, TrainConfig, TrainInputs
from c2a.stamps import SampleScores
from c2a.training.loop import Trainer
from c2a.training.parallel import process_group

MEASURED_MASKS = 100


def measure_shots(config: TrainConfig, inputs: TrainInputs) -> LabelStatistics | None:
    if "labelled" not in inputs.masks:
        return None
    masks = Pack((inputs.masks | inputs.original_masks)["labelled"])
    measured = (masks[name] for name in masks.names[:MEASURED_MASKS])
    return measure_labels(measured, len(config.classes["target"]), config.model.short_side)


def open_detail(
    config: TrainConfig, inputs: TrainInputs, labels: LabelStatistics | None
) -> DetailCrops | None:
    if not (labels and inputs.original_images) or labels.is_broad_scene:
        return None
    images, masks = (Pack(packs["labelled"]) for packs in (inputs.original_images, inputs.original_masks))
    return DetailCrops(images, masks, labels, config.model.short_side)


def open_streams(
    config: TrainConfig, inputs: TrainInputs, masks: dict[str, Pack], labels: LabelStatistics | None
) -> dict[str, Stream]:
    kind, streams = MapStream if config.cached else Stream, {}
    for role, drawn in config.streams.items():
        pack = Pack(inputs.images[role])
        if role in masks:
            names = masks[role].names
        else:
            labelled = masks.get("source" if role == "unlabelled_source" else "labelled")
            names = unlabelled_images(pack, labelled.names if labelled else [], config.withheld)
        detail = open_detail(config, inputs, labels) if role == "labelled" else None
        streams[role] = kind(pack, names, masks.get(role), drawn, bool(labels and labels.upright), detail)
    return streams


def cropper(config: TrainConfig, stride: int) -> Cropper:
    augment = config.augment
    patches = [round(side / stride) for side in (augment.crop, augment.crop * augment.aspect)]
    return partial(crop_maps, patches) if config.cached else partial(crop_image, augment)


def build_method(
    config: TrainConfig,
    inputs: TrainInputs,
    runtime: Runtime,
    streams: dict[str, Stream],
    labels: LabelStatistics | None,
) -> Method:
    objective, model = (
        resolve_name(config.objective),
        config.model.model_copy(update={"weights": runtime.weights}),
    )
    detail = streams["labelled"].detail if labels else None
    model = objective.choose_model(model, labels) if labels else model
    network = Network(model, config.classes, load=not inputs.weights, detail=bool(detail))
    if network.detail and detail:
        network.detail.mean.copy_(torch.from_numpy(detail.mean)[:, None, None])
        network.detail.std.fill_(detail.std)
    if inputs.weights:
        network.start_from(load_model(inputs.weights / MODEL_FILE)[0])
    pixels = {role: np.array(each.masks.notes["pixels"]) for role, each in streams.items() if each.masks}
    centres = load_arrays(inputs.centres / "centres.safetensors") if inputs.centres else {}
    return objective(network, Context(config.method, config.steps, pixels, centres, labels))


def label_counts(config: TrainConfig, masks: dict[str, Pack]) -> dict[str, dict[str, int]]:
    """The pixels of each class that each head could learn from."""
    return {
        HEAD_OF[role]: dict(zip(config.classes[HEAD_OF[role]], each.notes["pixels"], strict=True))
        for role, each in masks.items()
    }


def describe(
    config: TrainConfig, network: Network, shots: Pack | None, labels: LabelStatistics | None
) -> Description:
    """`predict` and `colours` retrain nothing, so publishing the model writes in the run's own."""
    count = len(config.classes["target"]) if config.intensity is not None else 0
    return Description(
        model=config.model.model_copy(update={"blocks": network.settings.blocks}),
        precision=config.precision,
        predict=Predict(),
        classes=config.classes,
        colours=[distinct_colour(index) for index in range(count)],
        labelled=shots.names if shots else [],
        labelled_side=shots.notes["largest_side"] if shots else None,
        bands=config.intensity.bands if config.intensity else None,
        range=config.intensity.range if config.intensity else None,
        detail_scale=labels.detail_scale if labels and network.detail else None,
        thin_classes=labels.thin_classes if labels else [],
        patch_voting=bool(labels and labels.is_broad_scene and network.encoder.is_transformer),
        background=labels.background if labels else None,
    )


@process_group()
def run(config: TrainConfig, inputs: TrainInputs, runtime: Runtime, out: Path) -> SampleScores:
    torch.manual_seed(config.seed)
    masks = {role: Pack(folder) for role, folder in inputs.masks.items()}
    labels = measure_shots(config, inputs)
    streams = open_streams(config, inputs, masks, labels)
    method = build_method(config, inputs, runtime, streams, labels)
    if labels and inputs.original_images:
        log.info(labels.choices(config.classes["target"]))
    trainer = Trainer(method, config.optimiser, config.precision)
    crop, slots = cropper(config, method.network.encoder.stride), local_rows(config.batch // world_size())
    data = Steps(streams, crop, config.batch, config.seed, slots)
    description = describe(config, method.result, masks.get("labelled"), labels)
    monitor = Monitor(runtime, method.result, description) if rank() == 0 else None
    trainer.fit(data, out / "scratch", runtime.checkpoint_every, runtime.title, monitor)
    if monitor:
        monitor.writer.close()
        trainer.history.write(out)
        write_json(out / "labels.json", label_counts(config, masks))
        save_model(out / MODEL_FILE, method.result, description)
        if artifacts := method.artifacts():
            save_tensors(out / ARTIFACTS_FILE, artifacts)
    return [(int(row["step"]), round(row["mIoU"], 2)) for row in trainer.history.rows["sample"]]
