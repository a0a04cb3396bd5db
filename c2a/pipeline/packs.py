"""The jobs that turn datasets into what training and scoring read: packs, and a frozen encoder's maps."""

from dataclasses import replace
from functools import cache
from pathlib import Path

from c2a.config.backbones import backbone_module
from c2a.config.datasets import Dataset
from c2a.config.run import Run
from c2a.config.sections import Encoding, Model
from c2a.data.formats.base import format_module
from c2a.data.intensity import Intensity
from c2a.errors import UserError
from c2a.hashing import Hashes
from c2a.pipeline.fingerprints import PlannedDataset
from c2a.pipeline.graph import Graph, Job
from c2a.pipeline.subsets import Subset, listed_shots, random_shots, whole_split
from c2a.stages.specs import (
    ChooseConfig,
    ChooseInputs,
    Config,
    EmbedConfig,
    EmbedInputs,
    PackImagesConfig,
    PackInputs,
    PackMasksConfig,
)

ShortSide = tuple[int, int] | None


def backbone_code(model: Encoding) -> tuple[str, ...]:
    """It matters only where a plugin registers the backbone."""
    return (module,) if (module := backbone_module(model.backbone)) else ()


class PackPlanner:
    def __init__(self, graph: Graph, declarations: dict[str, Dataset], hashes: Hashes) -> None:
        self.graph, self.declarations, self.hashes = graph, declarations, hashes
        self.datasets: dict[str, PlannedDataset] = {}
        self.images, self.masks = cache(self.plan_images), cache(self.plan_masks)

    def dataset(self, name: str) -> PlannedDataset:
        if name not in self.datasets:
            self.datasets[name] = PlannedDataset(name, self.declarations[name], self.hashes)
        return self.datasets[name]

    def split(self, name: str, split: str) -> Subset:
        return whole_split(self.dataset(name), split)

    def shots(self, pool: Subset, run: Run) -> Subset:
        if run.shots == "all" and not run.shots_per_group:
            return pool.labelled
        if run.shots_file:
            return listed_shots(pool.labelled, run.shots_file)
        count = run.shots_per_group or int(run.shots)
        drawn = random_shots(pool.labelled, count, bool(run.shots_per_group), run.seed, run.split)
        if run.pick == "random":
            return drawn
        # `c2a suggest` uses the default encoder, whichever is trained afterwards.
        default = run.model_copy(update={"model": Model(**dict(Encoding()))})
        maps = self.maps(self.split(run.target, "train"), default)
        config = ChooseConfig(candidates=pool.labelled.hashes, count=count, seed=run.seed)
        choice = self.graph.add("choose_shots", config, ChooseInputs(maps=maps.folder), run=run)
        return replace(pool.labelled, choice=choice, label=f"suggested-{drawn.label}")

    def pack(self, stage: str, config: Config, subset: Subset) -> Job:
        inputs = PackInputs(choice=subset.choice.folder if subset.choice else None)
        return self.graph.add(stage, config, inputs, (format_module(subset.dataset.declared),), subset=subset)

    def plan_images(self, subset: Subset, short_side: ShortSide, intensity: Intensity | None = None) -> Job:
        intensity = intensity or subset.dataset.intensity
        config = PackImagesConfig(images=subset.hashes, intensity=intensity, short_side=short_side)
        return self.pack("pack_images", config, subset)

    def plan_masks(self, subset: Subset, short_side: ShortSide, order: tuple[str, ...]) -> Job:
        """`order` numbers the classes."""
        dataset = subset.dataset
        config = PackMasksConfig(
            masks=[(each.name, each.image, str(each.mask)) for each in subset.records],
            mask_key=dataset.fingerprint.mask_key,
            positions=[order.index(name) for name in dataset.fingerprint.classes],
            short_side=short_side,
        )
        return self.pack("pack_masks", config, subset)

    def hashed(self, model: Model) -> Model:
        """The settings with a weights file's hash in place of its path."""
        if not model.weights:
            return model
        path = str(Path(model.weights).expanduser())
        if not Path(path).is_file():
            raise UserError(f"params.yaml: model.weights: {path} is not a file. Correct the path.")
        return model.model_copy(update={"weights": self.hashes.of([path])[path]})

    def maps(
        self,
        subset: Subset,
        run: Run,
        views: tuple[str, ...] = ("",),
        stage: str = "embed",
        scored_with: Intensity | None = None,
    ) -> Job:
        config = EmbedConfig(
            model=self.hashed(run.model).part(Encoding),
            precision=run.precision,
            intensity=scored_with or subset.dataset.intensity,
            views=views,
            to_score=scored_with is not None,
        )
        images = self.images(subset, run.model.short_side, scored_with)
        return self.graph.add(
            stage, config, EmbedInputs(images=images.folder), backbone_code(run.model), run, subset
        )
