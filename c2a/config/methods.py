"""Each method's settings, and the phases in which it trains. Its losses are in c2a/methods."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import Field

from c2a.config.base import Positive, Section, Share, Weight

Dropout = Annotated[float, Field(ge=0, lt=1)]


class Plan(NamedTuple):
    pretrain_steps: int
    train_steps: int
    has_source: bool
    has_bridge: bool

    @property
    def all_steps(self) -> int:
        return self.pretrain_steps + self.train_steps


@dataclass(frozen=True)
class Phase:
    """One training job. It starts from the weights of the phase before it."""

    objective: str  # a file in c2a/methods
    streams: tuple[str, ...]  # of source, bridge, labelled and unlabelled
    steps: int
    settings: dict[str, Any] = field(default_factory=dict)
    stage: str = "train"
    needs_centres: bool = False


class MethodSettings(Section):
    defaults: ClassVar[dict[str, Any]] = {}  # for shared sections that params.yaml leaves out
    needs_pixels: ClassVar[bool] = False  # so cached maps cannot stand in for images

    def phases(self, plan: Plan) -> list[Phase]:
        raise NotImplementedError


class TargetOnly(MethodSettings):
    def phases(self, plan: Plan) -> list[Phase]:
        return [Phase("supervised", ("labelled",), plan.all_steps)]


class Joint(MethodSettings):
    def phases(self, plan: Plan) -> list[Phase]:
        return [Phase("supervised", ("source", "labelled"), plan.all_steps)]


class Finetune(MethodSettings):
    def phases(self, plan: Plan) -> list[Phase]:
        return [
            Phase("supervised", ("source",), plan.pretrain_steps, stage="pretrain"),
            Phase("supervised", ("labelled",), plan.train_steps),
        ]


class ClusterToAdapt(MethodSettings):
    temperature: Positive = 1.0
    lambda_adv: Weight = 0.001
    lambda_c: Weight = 1.0
    cluster_weight: Weight = 1.0
    kl_weight: Weight = 1.0
    centre_rate: Weight = 0.1
    discriminator_lr: Positive = 1e-4

    def phases(self, plan: Plan) -> list[Phase]:
        streams = ("source", "labelled", "unlabelled", *["bridge"] * plan.has_bridge)
        return [
            Phase("supervised", ("source", "labelled"), plan.pretrain_steps, stage="pretrain"),
            Phase("c2a", streams, plan.train_steps, self.model_dump(), needs_centres=True),
        ]


class SelfTraining(MethodSettings):
    needs_pixels: ClassVar = True
    defaults: ClassVar = {
        "model": {"frozen": False, "head": "dpt", "blocks": 4},
        "optimiser": {"lr": 5e-6, "head_lr": 2e-4, "weight_decay": 0.01},
        "augment": {"scale": [0.5, 2.0]},
        "predict": {"flip": False, "refine": False},
    }
    confidence: Share = 0.95
    teacher_momentum: Share = 0.996

    def phases(self, plan: Plan) -> list[Phase]:
        return [Phase("self_training", ("labelled", "unlabelled"), plan.all_steps, self.model_dump())]


class Recommended(MethodSettings):
    balance: Weight = 0.5
    dice_weight: Weight = 1.0
    dropout: Dropout = 0.4
    unlabelled_weight: Weight = 1.0
    unlabelled_dropout: Dropout = 0.8
    unlabelled_start: Share = 0.3
    confidence: Share = 0.8
    teacher_momentum: Share = 0.99
    source_weight: Weight = 0.1

    def phases(self, plan: Plan) -> list[Phase]:
        streams = ("labelled", *["unlabelled"] * bool(self.unlabelled_weight), *["source"] * plan.has_source)
        return [Phase("recommended", streams, plan.all_steps, self.model_dump())]


class Methods(Section):
    recommended: Recommended = Recommended()
    c2a: ClusterToAdapt = ClusterToAdapt()
    target_only: TargetOnly = TargetOnly()
    finetune: Finetune = Finetune()
    joint: Joint = Joint()
    self_training: SelfTraining = SelfTraining()
