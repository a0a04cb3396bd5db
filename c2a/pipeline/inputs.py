"""The jobs that turn datasets into what training and scoring read: packs, and a frozen encoder's maps."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from c2a.config.datasets import Dataset
from c2a.config.run import Run
from c2a.config.sections import Encoding
from c2a.data.formats.base import Format, format_module, open_dataset
from c2a.data.splits import by_group, draw, shuffled
from c2a.errors import UserError
from c2a.hashing import Hashes
from c2a.job import Job
from c2a.pipeline.graph import Graph
from c2a.pipeline.subsets import Subset


class Inputs:
    def __init__(self, graph: Graph, declarations: dict[str, Dataset], hashes: Hashes) -> None:
        self.graph = graph
        self.declarations = declarations
        self.hashes = hashes
        self.datasets: dict[str, Format] = {}
        self.subsets: dict[tuple[str, str], Subset] = {}

    def dataset(self, name: str) -> Format:
        if name not in self.datasets:
            self.datasets[name] = open_dataset(name, self.declarations[name])
        return self.datasets[name]

    def split(self, name: str, split: str) -> Subset:
        if (name, split) not in self.subsets:
            dataset = self.dataset(name)
            if split not in dataset.splits:
                raise UserError(
                    f"params.yaml: datasets.{name} has no `{split}` split. Declare or download it."
                )
            samples = dataset.samples(split)
            if split == "train" and dataset.declared.limit:
                kept = set(shuffled((sample.name for sample in samples), "limit")[: dataset.declared.limit])
                samples = [sample for sample in samples if sample.name in kept]
            content = dataset.digests((sample.image for sample in samples), self.hashes)
            self.subsets[name, split] = Subset(dataset, split, split, samples, content)
        return self.subsets[name, split]

    def shots(self, pool: Subset, run: Run) -> Subset:
        question = [run.shots, run.shots_per_group, run.seed, run.split, run.pick, run.precision]
        if run.shots == "all" and not run.shots_per_group:
            return pool.labelled
        return pool.once(question, lambda: self.draw_shots(pool.labelled, run))

    def draw_shots(self, labelled: Subset, run: Run) -> Subset:
        names, key = [sample.name for sample in labelled.samples], f"datasets.{run.target}"
        groups = {key: names}
        if run.shots_per_group:
            if not labelled.dataset.group:
                raise UserError(f"params.yaml: `shots_per_group` needs {key}.group, a pattern over names.")
            found = by_group(names, labelled.dataset.group)
            groups = {f"the group '{group}' of {key}": members for group, members in found.items()}
        count = run.shots_per_group or int(run.shots)
        drawn = {
            name for owner, each in groups.items() for name in draw(each, count, run.seed, run.split, owner)
        }
        label = f"shots{len(drawn)}-seed{run.seed}"
        if run.pick == "random":
            return labelled.where(lambda sample: sample.name in drawn, label)
        # `c2a suggest` uses the default encoder, whichever is trained afterwards.
        maps = self.maps(self.split(run.target, "train"), Encoding(), run.precision)
        settings = {"count": count, "seed": run.seed, "candidates": labelled.hashes}
        choice = self.graph.add("prepare", settings, {"maps": maps}, module="choose")
        return replace(labelled, choice=choice, label=f"suggested-{label}")

    def pack(self, subset: Subset, settings: dict[str, Any], content: dict[str, str]) -> Job:
        dataset = subset.dataset
        local = {
            "dataset": dataset.name,
            "declared": self.declarations[dataset.name].model_dump(mode="json"),
            "split": subset.split,
            "samples": subset.samples,
            "content": content,
        }
        parents = {"choice": subset.choice} if subset.choice else {}
        return self.graph.add(
            "prepare", settings, parents, uses=(format_module(dataset.declared),), local=local
        )

    def images(self, subset: Subset, short_side: tuple[int, int]) -> Job:
        def plan() -> Job:
            content = {sample.image: subset.content[sample.image] for sample in subset.samples}
            return self.pack(subset, {"images": subset.hashes, "short_side": short_side}, content)

        return subset.once(["images", short_side], plan)

    def masks(
        self, subset: Subset, short_side: tuple[int, int] | None, order: list[str] | None = None
    ) -> Job:
        """Without `short_side`, the masks keep their size. `order` renumbers the classes."""
        dataset = subset.dataset

        def plan() -> Job:
            if not subset.samples:
                where = f"datasets.{dataset.name}: no image of `{subset.split}` has a mask"
                raise UserError(f"params.yaml: {where}. Label some, or say where the masks are.")
            content = {sample.image: subset.content[sample.image] for sample in subset.samples}
            content |= dataset.digests((str(each.mask) for each in subset.samples), self.hashes)
            settings = {
                "masks": [
                    (each.name, content[each.image], content[str(each.mask)]) for each in subset.samples
                ],
                "classes": list(dataset.classes.values()),
                "positions": [(order or list(dataset.classes)).index(name) for name in dataset.classes],
                "ignore": sorted(dataset.ignore, key=str),
                "uncovered": dataset.declared.uncovered,
                "short_side": short_side,
            }
            return self.pack(subset, settings, content)

        return subset.once(["masks", short_side, order], plan)

    def encoding(self, model: Encoding) -> dict[str, Any]:
        """The settings with a weights file's content in place of its path."""
        settings = model.model_dump(mode="json")
        if model.weights:
            path = str(Path(model.weights).expanduser())
            if not Path(path).is_file():
                raise UserError(f"params.yaml: model.weights: {path} is not a file. Correct the path.")
            settings["weights"] = self.hashes.of([path])[path]
        return settings

    def maps(
        self,
        subset: Subset,
        model: Encoding,
        precision: str,
        views: tuple[str, ...] = ("",),
        stage: str = "embed",
        to_score: bool = False,
    ) -> Job:
        encoding = {key: value for key, value in self.encoding(model).items() if key in Encoding.model_fields}
        return self.graph.add(
            stage,
            {"model": encoding, "precision": precision, "views": views, "to_score": to_score},
            {"images": self.images(subset, model.short_side)},
            module="embed",
            local={"weights": model.weights, "name": [subset.dataset.name, subset.label]},
        )
