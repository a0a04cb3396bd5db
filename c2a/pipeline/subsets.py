"""Parts of a dataset's split, as the planner hands them to jobs."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from c2a.data.copies import families, origin, thumbnail
from c2a.data.formats.base import Format, Sample
from c2a.data.parallel import parallel_map
from c2a.data.splits import hold_out, shuffled
from c2a.errors import UserError
from c2a.hashing import Hashes, digest
from c2a.job import Job


@dataclass(frozen=True, eq=False)
class Subset:
    """Some of a split's samples. With `choice`, they are the candidates from which that job picks."""

    dataset: Format
    split: str
    label: str
    samples: list[Sample]
    content: dict[str, str]  # image: hash
    choice: Job | None = None
    memo: dict[str, Any] = field(default_factory=dict, init=False)

    @cached_property
    def hashes(self) -> list[str]:
        return sorted({self.content[sample.image] for sample in self.samples})

    @cached_property
    def labelled(self) -> "Subset":
        return self.where(lambda sample: bool(sample.mask))

    @property
    def count(self) -> int:
        return self.choice.settings["count"] if self.choice else len(self.samples)

    def where(self, keep: Callable[[Sample], bool], label: str | None = None) -> "Subset":
        samples = list(filter(keep, self.samples))
        unchanged = len(samples) == len(self.samples) and not label
        return self if unchanged else replace(self, samples=samples, label=label or self.label)

    def once(self, question: Any, answer: Any) -> Any:
        """Large grids ask the same of a large dataset many times."""
        key = digest(question)
        if key not in self.memo:
            self.memo[key] = answer()
        return self.memo[key]

    def at_most(self, count: int, salt: int | str = "sample") -> "Subset":
        """Without a salt, the same images for every seed and every set of labels."""

        def sample() -> Subset:
            kept = set(shuffled(self.hashes, salt)[:count])
            return self.where(lambda each: self.content[each.image] in kept)

        return self.once(["sample", count, salt], sample)

    def parted(self, hashes: Hashes) -> tuple["Subset", "Subset"]:
        """What may be trained on, and the labelled images that stand in for a missing `val`."""

        def glance(sample: Sample) -> str:
            question = f"thumbnail of {self.content[sample.image]}"
            return hashes.recall(question, lambda: thumbnail(self.dataset.image(sample)))

        def part() -> tuple[Subset, Subset]:
            labelled = self.labelled.samples
            seen = dict(zip(labelled, parallel_map(glance, labelled), strict=True))
            found = families(labelled, self.content, seen.__getitem__) if labelled else {}
            if len(set(found.values())) < 2:
                raise UserError(
                    f"datasets.{self.dataset.name} has no `val` and fewer than two different labelled images."
                    " Label more, so that one can be held out for the score."
                )
            held = hold_out(found)
            scored = self.labelled.where(lambda sample: self.content[sample.image] in held, "held-out")
            return self.where(lambda sample: self.content[sample.image] not in held), scored

        return self.once("parted", part)

    def unseen_in(self, train: "Subset") -> "Subset":
        """Without copies of the labelled training images."""

        def keep() -> Subset:
            seen = {*train.labelled.hashes, *filter(None, map(origin, train.labelled.samples))}
            return self.where(lambda sample: seen.isdisjoint([self.content[sample.image], origin(sample)]))

        return self.once(["unseen", train.dataset.name], keep)
