"""Each stage as a typed value, free of torch. Its module has `run(config, inputs, runtime, out)`.

The `Config` is exactly what a job's key hashes, besides its parents and its code. `Inputs` are the parents'
folders, and their `From` notes give the edges of dvc.yaml. `Runtime` changes no result, and is not hashed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, PlainSerializer

from c2a.config.base import Section
from c2a.config.datasets import Dataset
from c2a.config.phases import reference
from c2a.config.sections import Augment, Centres, Encoding, Model, Optimiser, Precision, Predict
from c2a.data.intensity import Intensity
from c2a.data.samples import Sample
from c2a.report.description import RunDescription


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Config(Frozen):
    pass


class From:
    """The stages that may make an input."""

    def __init__(self, *stages: str) -> None:
        self.stages = stages


class Inputs(Frozen):
    def by_role(self) -> Iterator[tuple[str, Path]]:
        for name, value in self:
            if isinstance(value, dict):
                yield from ((f"{name}.{key}", path) for key, path in value.items())
            elif value:
                yield name, value

    @classmethod
    def makers(cls) -> dict[str, tuple[str, ...]]:
        return {name: field.metadata[0].stages for name, field in cls.model_fields.items()}


class DatasetFiles(Frozen):
    """Where a pack's images and masks lie."""

    name: str
    declared: Dataset
    split: str
    samples: dict[str, Sample]  # by the image's content hash
    planned: dict[str, str]  # each file's hash when the job was planned


class Runtime(Frozen):
    title: str = ""
    checkpoint_every: int = 1
    processes: int = 1
    nodes: int = 1
    weights: str | None = None  # the path of the file whose hash a config has as model.weights
    files: DatasetFiles | None = None  # a pack's, or the sample that is scored during training
    intensity: Intensity = Intensity(None, None)  # with `predict`, for that sample
    predict: Predict = Predict()


class PackImagesConfig(Config):
    images: list[str]
    intensity: Intensity
    short_side: tuple[int, int] | None  # without it, the images keep their size


class PackMasksConfig(Config):
    masks: list[tuple[str, str, str]]  # the name, the image's hash and the mask's
    mask_key: str  # covers all else that decides the labels
    positions: list[int]  # each class's index in the pack
    short_side: tuple[int, int] | None


class PackInputs(Inputs):
    choice: Annotated[Path | None, From("choose_shots")] = None  # narrows the pack to the chosen images


class EmbedConfig(Config):
    model: Encoding
    precision: Precision
    intensity: Intensity
    views: tuple[str, ...] = ("",)
    to_score: bool = False


class EmbedInputs(Inputs):
    images: Annotated[Path, From("pack_images")]


class ChooseConfig(Config):
    candidates: list[str]
    count: int
    seed: int


class ChooseInputs(Inputs):
    maps: Annotated[Path, From("embed")]


def with_type(settings: Section) -> list[Any]:
    return [reference(type(settings)), settings.model_dump(mode="json")]


def from_type(given: Any) -> Any:
    return resolve_name(given[0])(**given[1]) if isinstance(given, list) else given


class TrainConfig(Config):
    objective: str  # `module:Class`
    method: Annotated[Section, BeforeValidator(from_type), PlainSerializer(with_type)]
    streams: dict[str, int]  # each with the steps for which earlier phases drew on it
    steps: int
    seed: int
    batch: int
    precision: Precision
    model: Model
    optimiser: Optimiser
    augment: Augment
    cached: bool  # the streams are a frozen encoder's maps
    classes: dict[str, list[str]]  # of the roles `source` and `target`
    intensity: Intensity | None  # the target's, for the model file; pretraining has none
    withheld: list[str]  # held-out images, which the unlabelled stream must not show


class TrainInputs(Inputs):
    """Packs are by stream. The originals are those of labelled streams, if the method needs them."""

    images: Annotated[dict[str, Path], From("pack_images", "embed", "embed_shots")]
    masks: Annotated[dict[str, Path], From("pack_masks")]
    original_images: Annotated[dict[str, Path], From("pack_images")]
    original_masks: Annotated[dict[str, Path], From("pack_masks")]
    weights: Annotated[Path | None, From("pretrain", "train")] = None
    centres: Annotated[Path | None, From("centres")] = None


class FeaturesConfig(Config):
    count: int
    seed: int
    cached: bool
    withheld: list[str]


class FeaturesInputs(Inputs):
    weights: Annotated[Path, From("pretrain", "train")]
    images: Annotated[Path, From("pack_images", "embed")]


class CentresConfig(Config):
    centres: Centres
    seed: int


class CentresInputs(Inputs):
    features: Annotated[Path, From("features")]


class EvaluateConfig(Config):
    predict: Predict
    colours: list[str]
    diagnostics: str | None  # `module:Class`


class EvaluateInputs(Inputs):
    """The images and masks have their files' own size."""

    model: Annotated[Path, From("train")]
    images: Annotated[Path, From("pack_images")]
    masks: Annotated[Path, From("pack_masks")]
    maps: Annotated[Path | None, From("embed")] = None


class ReportConfig(Config):
    runs: list[RunDescription]


class ReportInputs(Inputs):
    jobs: Annotated[dict[str, Path], From("pretrain", "train", "evaluate")]


@dataclass(frozen=True, eq=False)
class Stage:
    name: str  # of its rule, and of its folder under results/
    module: str  # in c2a/stages
    config: type[Config]
    inputs: type[Inputs]
    # A pattern of the files that it publishes. Packs have none, so that `dvc push` uploads no dataset.
    files: str | None = None
    settings: tuple[str, ...] = ()  # the keys of params.yaml that reach it, to say why it reruns
    uses_torch: bool = True
    follows_content: bool = False  # it reruns if a parent was made again and came out differently

    @property
    def is_versioned(self) -> bool:
        return self.files is not None


ENCODER = (
    "model.backbone",
    "model.pretrained",
    "model.weights",
    "model.blocks",
    "model.short_side",
    "precision",
)
TRAINING = ("model", "precision", "batch", "augment", "optimiser", "methods", "embed", "pretrain")
DATA = ("source", "bridge", "target", "shots", "shots_per_group", "pick", "split", "seed")
MODEL_FILES = r"(model|method)\.safetensors|(losses|clusters|counts)\.csv|labels\.json"
STAGES = {
    stage.name: stage
    for stage in (
        Stage("pack_images", "pack_images", PackImagesConfig, PackInputs, uses_torch=False),
        Stage("pack_masks", "pack_masks", PackMasksConfig, PackInputs, uses_torch=False),
        Stage("embed", "embed", EmbedConfig, EmbedInputs, r"pack\.h5", (*ENCODER, "embed", "predict.flip")),
        Stage("choose_shots", "choose_shots", ChooseConfig, ChooseInputs),
        # The shots depend on the seed and the labels. Their maps are apart, so that `embed`'s do not.
        Stage("embed_shots", "embed", EmbedConfig, EmbedInputs),
        Stage("pretrain", "train", TrainConfig, TrainInputs, MODEL_FILES, (*TRAINING, *DATA)),
        Stage("features", "features", FeaturesConfig, FeaturesInputs, r"features\.h5", ("features",)),
        Stage(
            "centres", "centres", CentresConfig, CentresInputs, r"centres\.safetensors", ("centres",), False
        ),
        Stage("train", "train", TrainConfig, TrainInputs, MODEL_FILES, (*TRAINING, *DATA, "train.steps")),
        Stage(
            "evaluate",
            "evaluate",
            EvaluateConfig,
            EvaluateInputs,
            r"scores\.json|sample\d+\.jpg",
            ("predict",),
            follows_content=True,
        ),
        Stage(
            "report",
            "report",
            ReportConfig,
            ReportInputs,
            r"report\.html|metrics\.json|plots/(losses|clusters)\.csv|tables/[^/]+/\w+\.(csv|tex)",
            uses_torch=False,
            follows_content=True,
        ),
    )
}
VERSIONED = [name for name, stage in STAGES.items() if stage.is_versioned]
