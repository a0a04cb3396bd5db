"""The jobs that turn datasets into what training and scoring read: packs, and a frozen encoder's maps."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from c2a.config.datasets import Dataset
from c2a.config.run import Run
from c2a.config.sections import Encoding
from c2a.data.formats.base import Format, Sample, format_module, open_dataset
from c2a.data.splits import by_group, draw, hold_out, shuffled
from c2a.errors import UserError
from c2a.hashing import Hashes, digest
from c2a.job import Job
from c2a.pipeline.graph import Graph


@dataclass(frozen=True, eq=False)
class Subset:
    """Some of a split's samples. With `choice`, they are the candidates from which that job picks."""

    dataset: Format
    split: str
    label: str
    samples: list[Sample]
    content: dict[str, str]  # image path: hash
    choice: Job | None = None
    memo: dict[str, Any] = field(default_factory=dict, init=False)

    @cached_property
    def hashes(self) -> list[str]:
        return sorted({self.content[sample.image] for sample in self.samples})

    @cached_property
    def labelled(self) -> "Subset":
        return replace(self, samples=[sample for sample in self.samples if sample.mask])

    @cached_property
    def parted(self) -> tuple["Subset", "Subset"]:
        """What may be trained on, and the labelled images that stand in for a missing `val`."""
        if len(self.labelled.hashes) < 2:
            raise UserError(
                f"datasets.{self.dataset.name} has no `val` and fewer than two labelled images. Label more,"
                " so that one can be held out for the score."
            )
        held = hold_out(set(self.labelled.hashes))
        kept = [sample for sample in self.samples if self.content[sample.image] not in held]
        scored = [sample for sample in self.labelled.samples if self.content[sample.image] in held]
        return replace(self, samples=kept), replace(self, samples=scored, label="held-out")

    def named(self, names: list[str], label: str) -> "Subset":
        wanted = set(names)
        return replace(self, samples=[each for each in self.samples if each.name in wanted], label=label)

    def once(self, question: Any, answer: Any) -> Any:
        """Large grids ask the same of a large dataset many times."""
        key = digest(question)
        if key not in self.memo:
            self.memo[key] = answer()
        return self.memo[key]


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
                raise UserError(f"params.yaml: datasets.{name}.{split}: this key is missing. Add it.")
            samples = dataset.samples(split)
            if split == "train" and dataset.declared.limit:
                kept = set(shuffled((sample.name for sample in samples), "limit")[: dataset.declared.limit])
                samples = [sample for sample in samples if sample.name in kept]
            content = self.hashes.of(sample.image for sample in samples)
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
            if not labelled.dataset.declared.group:
                raise UserError(f"params.yaml: `shots_per_group` needs {key}.group, a pattern over names.")
            found = by_group(names, labelled.dataset.declared.group)
            groups = {f"the group '{group}' of {key}": members for group, members in found.items()}
        count = run.shots_per_group or int(run.shots)
        drawn = [
            name for owner, each in groups.items() for name in draw(each, count, run.seed, run.split, owner)
        ]
        label = f"shots{len(drawn)}-seed{run.seed}"
        if run.pick == "random":
            return labelled.named(drawn, label)
        # `c2a suggest` uses the default encoder, whichever is trained afterwards.
        maps = self.maps(self.split(run.target, "train"), Encoding(), run.precision)
        settings = {"count": count, "seed": run.seed, "candidates": labelled.hashes}
        choice = self.graph.add("prepare", settings, {"maps": maps}, module="choose")
        return replace(labelled, choice=choice, label=f"suggested-{label}")

    def pack(self, subset: Subset, settings: dict[str, Any], content: dict[str, str]) -> Job:
        dataset = subset.dataset
        local = {
            "dataset": dataset.name,
            "declared": dataset.declared.model_dump(mode="json"),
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

    def masks(self, subset: Subset, short_side: tuple[int, int] | None) -> Job:
        """Without `short_side`, the masks keep their size."""

        def plan() -> Job:
            if not subset.samples:
                key = f"datasets.{subset.dataset.name}.{subset.split}.masks"
                raise UserError(f"params.yaml: {key}: no image has a mask. Point it at a folder of masks.")
            content = {sample.image: subset.content[sample.image] for sample in subset.samples}
            content |= self.hashes.of(str(sample.mask) for sample in subset.samples)
            settings = {
                "masks": [
                    (each.name, content[each.image], content[str(each.mask)]) for each in subset.samples
                ],
                "classes": list(subset.dataset.classes.values()),
                "ignore": sorted(subset.dataset.ignore, key=str),
                "short_side": short_side,
            }
            return self.pack(subset, settings, content)

        return subset.once(["masks", short_side], plan)

    def encoding(self, model: Encoding) -> dict[str, Any]:
        """The settings with a weights file's content in place of its path."""
        settings = model.model_dump(mode="json")
        if model.weights:
            path = str(Path(model.weights).expanduser())
            if not Path(path).is_file():
                raise UserError(f"params.yaml: model.weights: {path} is not a file. Correct the path.")
            settings["weights"] = self.hashes.of([path])[path]
        return settings

    def maps(self, subset: Subset, model: Encoding, precision: str, views: tuple[str, ...] = ("",)) -> Job:
        encoding = {key: value for key, value in self.encoding(model).items() if key in Encoding.model_fields}
        label = subset.label + ("" if "" in views else "-views")
        return self.graph.add(
            "embed",
            {"model": encoding, "precision": precision, "views": views},
            {"images": self.images(subset, model.short_side)},
            local={"weights": model.weights, "name": [subset.dataset.name, label]},
        )
