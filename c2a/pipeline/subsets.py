"""Parts of a dataset's split. The functions are cached, as a grid asks the same of a dataset many times."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

from c2a.data.copies import copies_among
from c2a.data.samples import Record
from c2a.data.shot_lists import read_shot_list
from c2a.data.splits import by_group, draw, hold_out_by_class, shuffled
from c2a.errors import UserError
from c2a.pipeline.fingerprints import PlannedDataset
from c2a.pipeline.graph import Job
from c2a.stages.specs import ChooseConfig, DatasetFiles


@dataclass(frozen=True, eq=False)
class Subset:
    """Some of a split's images. With `choice`, they are the candidates from which that job picks."""

    dataset: PlannedDataset
    split: str
    label: str
    records: list[Record]
    choice: Job | None = None

    @cached_property
    def hashes(self) -> list[str]:
        return sorted({record.image for record in self.records})

    @cached_property
    def labelled(self) -> "Subset":
        return self.where(lambda record: bool(record.mask))

    @property
    def count(self) -> int:
        config = self.choice and self.choice.config
        return config.count if isinstance(config, ChooseConfig) else len(self.records)

    def where(self, keep: Callable[[Record], bool], label: str | None = None) -> "Subset":
        records = list(filter(keep, self.records))
        unchanged = len(records) == len(self.records) and not label
        return self if unchanged else replace(self, records=records, label=label or self.label)

    def files(self, with_masks: bool) -> DatasetFiles:
        """Copies of an image count once, with the mask of the first."""
        dataset, samples, planned = self.dataset, {}, {}
        dataset.present()
        for record in self.records:
            if record.image not in samples:
                samples[record.image] = sample = dataset.samples[self.split][record]
                planned[sample.image] = record.image
                if with_masks and sample.mask and record.mask:
                    planned[sample.mask] = record.mask
        return DatasetFiles(
            name=dataset.name, declared=dataset.declared, split=self.split, samples=samples, planned=planned
        )


@cache
def whole_split(dataset: PlannedDataset, split: str) -> Subset:
    return Subset(dataset, split, split, dataset.records(split))


@cache
def at_most(subset: Subset, count: int, salt: int | str = "sample") -> Subset:
    """Without a salt, these are the same images for every seed and every set of labels."""
    kept = set(shuffled(subset.hashes, salt)[:count])
    return subset.where(lambda record: record.image in kept)


@cache
def holdout_split(subset: Subset) -> tuple[Subset, Subset]:
    """What may be trained on, and the labelled images that stand in for a missing `val`."""
    held = hold_out_by_class(subset.labelled.records, subset.dataset.name)
    scored = subset.labelled.where(lambda record: record.image in held, "held-out")
    return subset.where(lambda record: record.image not in held), scored


@cache
def without_copies(scored: Subset, *trained: Subset) -> Subset:
    copies = copies_among(scored.records, [record for each in trained for record in each.labelled.records])
    return scored.where(lambda record: record.image not in copies)


@cache
def random_shots(labelled: Subset, count: int, per_group: bool, seed: int, split: int | None) -> Subset:
    names, key = [record.name for record in labelled.records], f"datasets.{labelled.dataset.name}"
    groups = {key: names}
    if per_group:
        if not (pattern := labelled.dataset.fingerprint.group):
            raise UserError(f"params.yaml: `shots_per_group` needs {key}.group, a pattern over names.")
        groups = {f"the group '{group}' of {key}": each for group, each in by_group(names, pattern).items()}
    drawn = {name for owner, each in groups.items() for name in draw(each, count, seed, split, owner)}
    return labelled.where(lambda record: record.name in drawn, f"shots{len(drawn)}-seed{seed}")


@cache
def listed_shots(labelled: Subset, file: str) -> Subset:
    listed = read_shot_list(file, [record.name for record in labelled.records], labelled.dataset.name)
    return labelled.where(lambda record: record.name in listed, f"shots{len(listed)}-listed")
