"""Each method's settings, and the phases in which it trains. Its losses are in c2a/methods."""

from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import Field

from c2a.config.base import Count, Positive, Section, Share, Weight, Whole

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

    objective: str  # a file in c2a/methods, and after a dot its class if that is not `Objective`
    streams: tuple[str, ...]  # of source, unlabelled_source, bridge, labelled and unlabelled
    steps: int
    settings: dict[str, Any] = field(default_factory=dict)
    stage: str = "train"
    needs_centres: bool = False


def pretraining(plan: Plan, *streams: str) -> Phase:
    return Phase("supervised", streams, plan.pretrain_steps, stage="pretrain")


class MethodSettings(Section):
    defaults: ClassVar[dict[str, Any]] = {}  # for shared sections that params.yaml leaves out
    one_label_set: ClassVar[bool] = False
    has_pixadv: ClassVar[bool] = False  # then the report shows its weights

    @property
    def needs_pixels(self) -> bool:
        """Then cached maps cannot stand in for images."""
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


class TargetOnly(MethodSettings):
    def phases(self, plan: Plan) -> list[Phase]:
        return [Phase("supervised", ("labelled",), plan.all_steps)]


class Joint(MethodSettings):
    def phases(self, plan: Plan) -> list[Phase]:
        return [Phase("supervised", ("source", "labelled"), plan.all_steps)]


class Finetune(MethodSettings):
    def phases(self, plan: Plan) -> list[Phase]:
        return [pretraining(plan, "source"), Phase("supervised", ("labelled",), plan.train_steps)]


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
            pretraining(plan, "source", "labelled"),
            Phase("c2a", streams, plan.train_steps, self.model_dump(), needs_centres=True),
        ]


class AdaptSeg(MethodSettings):
    lambda_adv: Weight = 0.001
    discriminator_lr: Positive = 1e-4

    def phases(self, plan: Plan) -> list[Phase]:
        return [Phase("adaptseg", ("source", "labelled", "unlabelled"), plan.all_steps, self.model_dump())]


class Let(MethodSettings):
    width: Count = 128
    momentum: Share = 0.9
    temperature: Positive = 2.0
    weight: Weight = 0.1

    def phases(self, plan: Plan) -> list[Phase]:
        return [Phase("let", ("source", "labelled", "unlabelled"), plan.all_steps, self.model_dump())]


class UnivSeg(MethodSettings):
    width: Count = 100
    weight: Weight = 1.0
    equal_labels: bool = True

    @property
    def cuts_source(self) -> bool:
        return self.equal_labels

    def phases(self, plan: Plan) -> list[Phase]:
        streams = ("source", "labelled", "unlabelled", "unlabelled_source")
        return [
            pretraining(plan, "source", "labelled"),
            Phase("univseg", streams, plan.train_steps, self.model_dump()),
        ]


class AdvSemiSeg(MethodSettings):
    lambda_adv: Weight = 0.01
    lambda_unlabelled: Weight = 0.001
    lambda_semi: Weight = 0.1
    semi_start: Share = 0.25
    threshold: Share = 0.2
    discriminator_lr: Positive = 1e-4

    def phases(self, plan: Plan) -> list[Phase]:
        return [Phase("advsemiseg", ("labelled", "unlabelled"), plan.all_steps, self.model_dump())]


class SourceOnly(MethodSettings):
    one_label_set: ClassVar = True

    def phases(self, plan: Plan) -> list[Phase]:
        return [Phase("supervised", ("source",), plan.all_steps)]


class Fda(MethodSettings):
    one_label_set: ClassVar = True
    band: Share = 0.01
    entropy_weight: Weight = 0.005

    @property
    def needs_pixels(self) -> bool:
        return True

    def phases(self, plan: Plan) -> list[Phase]:
        return [Phase("fda", ("source", "labelled"), plan.all_steps, self.model_dump())]


class Naae(MethodSettings):
    one_label_set: ClassVar = True
    discriminator_lr: Positive = 1e-4

    def phases(self, plan: Plan) -> list[Phase]:
        return [Phase("naae", ("source", "labelled"), plan.all_steps, self.model_dump())]


class PixDa(MethodSettings):
    one_label_set: ClassVar = True
    has_pixadv: ClassVar = True
    lambda_adv: Weight = 0.1
    discriminator_lr: Positive = 1e-5
    restyle: bool = True
    band: Share = 0.01
    select: bool = True
    threshold: Weight = 0.4
    select_after: Count = 200
    distil_steps: Whole = 200
    distil_weight: Weight = 0.5
    distil_temperature: Positive = 2.0

    @property
    def needs_pixels(self) -> bool:
        return self.restyle

    def phases(self, plan: Plan) -> list[Phase]:
        last_steps = min(self.distil_steps, plan.train_steps // 2)
        distil = self.model_dump(include={"distil_weight", "distil_temperature"})
        align = self.model_dump(exclude={"distil_steps", *distil})
        return [
            pretraining(plan, "source"),
            Phase("pixda", ("source", "labelled"), plan.train_steps - last_steps, align),
            *[Phase("pixda.Distillation", ("labelled",), last_steps, distil)] * bool(last_steps),
        ]


class PixAdvUda(MethodSettings):
    one_label_set: ClassVar = True
    has_pixadv: ClassVar = True
    rounds: Annotated[int, Field(ge=0, le=10)] = 2
    adversarial: Literal["bce", "pixadv"] = "pixadv"
    lambda_adv: Weight = 0.1
    confidence: Share = 0.9
    discriminator_lr: Positive = 1e-5

    def stops(self) -> list[dict[str, Any]]:
        return [{"rounds": done} for done in range(self.rounds + 1)]

    def phases(self, plan: Plan) -> list[Phase]:
        first = self.model_dump(include={"lambda_adv", "discriminator_lr"})
        rounds = [first, *[self.model_dump(exclude={"rounds"})] * self.rounds]
        return [Phase("pixadv_uda", ("source", "unlabelled"), plan.train_steps, each) for each in rounds]


class SelfTraining(MethodSettings):
    defaults: ClassVar = {
        "model": {"frozen": False, "head": "dpt", "blocks": 4},
        "optimiser": {"lr": 5e-6, "head_lr": 2e-4, "weight_decay": 0.01},
        "augment": {"scale": [0.5, 2.0]},
        "predict": {"flip": False, "refine": False},
    }
    confidence: Share = 0.95
    teacher_momentum: Share = 0.996

    @property
    def needs_pixels(self) -> bool:
        return True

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
    adaptseg: AdaptSeg = AdaptSeg()
    let: Let = Let()
    univseg: UnivSeg = UnivSeg()
    advsemiseg: AdvSemiSeg = AdvSemiSeg()
    pixda: PixDa = PixDa()
    source_only: SourceOnly = SourceOnly()
    fda: Fda = Fda()
    naae: Naae = Naae()
    pixadv_uda: PixAdvUda = PixAdvUda()
    self_training: SelfTraining = SelfTraining()
