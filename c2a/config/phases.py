"""What a method's settings tell the planner: the phases in which it trains, and what they read."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

from c2a.config.base import Section


def reference(kind: str | type) -> str:
    """A class as `module:Class`.

    The built-in methods give text, so that planning them imports no torch. It names a file in c2a/methods,
    and after a dot the class, if that is not `Objective`.
    """
    if isinstance(kind, type):
        return f"{kind.__module__}:{kind.__qualname__}"
    module, _, name = kind.partition(".")
    return f"c2a.methods.{module}:{name or 'Objective'}"


class Plan(NamedTuple):
    pretrain_steps: int
    train_steps: int
    has_source: bool
    has_bridge: bool
    source_steps: int | None = None

    @property
    def all_steps(self) -> int:
        return self.pretrain_steps + self.train_steps

    @property
    def both_steps(self) -> tuple[int, int]:
        return self.pretrain_steps, self.train_steps


@dataclass(frozen=True)
class Phase:
    """One training job. It starts from the weights of the phase before it."""

    objective: str | type  # a `Method` class, or its `reference`
    streams: tuple[str, ...]  # of source, unlabelled_source, bridge, labelled and unlabelled
    steps: int
    settings: Section = field(default_factory=Section)
    stage: str = "train"
    needs_centres: bool = False


def pretraining(plan: Plan, *streams: str) -> Phase:
    """On the source alone, it does not count among the steps that compared methods share."""
    steps = plan.source_steps if streams == ("source",) else None
    return Phase("supervised", streams, steps or plan.pretrain_steps, stage="pretrain")


class MethodSettings(Section):
    defaults: ClassVar[dict[str, Any]] = {}  # for shared sections that params.yaml leaves out
    one_label_set: ClassVar[bool] = False
    diagnostics: ClassVar[str | type | None] = None  # a `Diagnostics` class, or its `reference`

    @property
    def needs_pixels(self) -> bool:
        """Then cached maps cannot stand in for images."""
        return False

    @property
    def needs_originals(self) -> bool:
        """Then the network has a detail branch, which the method must train on the shots' own pixels."""
        return False

    @property
    def cuts_source(self) -> bool:
        """To as many labels as the target has."""
        return False

    def stops(self) -> list[dict[str, Any]]:
        """Changes to these settings, each of which is scored as a run."""
        return [{}]

    def phases(self, plan: Plan) -> list[Phase]:
        raise NotImplementedError
