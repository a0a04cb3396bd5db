"""Each method's settings, and the phases in which it trains. Its losses are in c2a/methods.

The papers' methods that read the shots do so for equally many steps, and restart their optimiser once.
"""

from functools import cache
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, create_model

from c2a.config.base import Count, Positive, Section, Share, Weight, Whole
from c2a.config.phases import MethodSettings, Phase, Plan, pretraining
from c2a.config.recommended import Recommended


class TargetOnly(MethodSettings):
    def phases(self, plan: Plan) -> list[Phase]:
        return [pretraining(plan, "labelled"), Phase("supervised", ("labelled",), plan.train_steps)]


class Joint(MethodSettings):
    def phases(self, plan: Plan) -> list[Phase]:
        streams = ("source", "labelled")
        return [pretraining(plan, *streams), Phase("supervised", streams, plan.train_steps)]


class Finetune(MethodSettings):
    def phases(self, plan: Plan) -> list[Phase]:
        on_target = [Phase("supervised", ("labelled",), steps) for steps in plan.both_steps]
        return [pretraining(plan, "source"), *on_target]


class ClusterToAdapt(MethodSettings):
    diagnostics: ClassVar = "c2a_diagnostics.Clusters"
    temperature: Positive = 1.0
    lambda_adv: Weight = 0.001
    lambda_c: Weight = 1.0
    cluster_weight: Weight = 1.0
    kl_weight: Weight = 1.0
    centre_rate: Weight = 0.1
    projection_rate: Weight = 1.0
    frequency_momentum: Annotated[float, Field(ge=0, lt=1)] = 0.0
    pretrain_on_source: bool = True
    discriminator_lr: Positive = 1e-4

    def phases(self, plan: Plan) -> list[Phase]:
        streams = ("source", "labelled", "unlabelled", *["bridge"] * plan.has_bridge)
        return [
            pretraining(plan, *["source"] * self.pretrain_on_source, "labelled"),
            Phase("c2a", streams, plan.train_steps, self, needs_centres=True),
        ]


class AdaptSeg(MethodSettings):
    lambda_adv: Weight = 0.001
    discriminator_lr: Positive = 1e-4

    def phases(self, plan: Plan) -> list[Phase]:
        return [
            pretraining(plan, "source", "labelled"),
            Phase("adaptseg", ("source", "labelled", "unlabelled"), plan.train_steps, self),
        ]


class Let(MethodSettings):
    width: Count = 128
    momentum: Share = 0.9
    temperature: Positive = 2.0
    weight: Weight = 0.1

    def phases(self, plan: Plan) -> list[Phase]:
        return [
            pretraining(plan, "source", "labelled"),
            Phase("let", ("source", "labelled", "unlabelled"), plan.train_steps, self),
        ]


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
            Phase("univseg", streams, plan.train_steps, self),
        ]


class AdvSemiSeg(MethodSettings):
    lambda_adv: Weight = 0.01
    lambda_unlabelled: Weight = 0.001
    lambda_semi: Weight = 0.1
    semi_start: Share = 0.25
    threshold: Share = 0.2
    discriminator_lr: Positive = 1e-4

    def phases(self, plan: Plan) -> list[Phase]:
        return [
            pretraining(plan, "labelled"),
            Phase("advsemiseg", ("labelled", "unlabelled"), plan.train_steps, self),
        ]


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
        return [Phase("fda", ("source", "labelled"), steps, self) for steps in plan.both_steps]


class Naae(MethodSettings):
    one_label_set: ClassVar = True
    discriminator_lr: Positive = 1e-4

    def phases(self, plan: Plan) -> list[Phase]:
        return [Phase("naae", ("source", "labelled"), steps, self) for steps in plan.both_steps]


class PixDaAlignment(Section):
    lambda_adv: Weight = 0.1
    discriminator_lr: Positive = 1e-5
    restyle: bool = True
    band: Share = 0.01
    select: bool = True
    threshold: Weight = 0.4
    select_after: Count = 200


class PixDaDistillation(Section):
    distil_weight: Weight = 0.5
    distil_temperature: Positive = 2.0


class PixDa(MethodSettings, PixDaDistillation, PixDaAlignment):
    one_label_set: ClassVar = True
    diagnostics: ClassVar = "pixadv_diagnostics.PixAdvWeights"
    distil_steps: Whole = 200

    @property
    def needs_pixels(self) -> bool:
        return self.restyle

    def phases(self, plan: Plan) -> list[Phase]:
        last_steps = min(self.distil_steps, plan.train_steps)
        align, distil = self.part(PixDaAlignment), self.part(PixDaDistillation)
        return [
            pretraining(plan, "source"),
            Phase("pixda", ("source", "labelled"), plan.all_steps - last_steps, align),
            *[Phase("pixda.Distillation", ("labelled",), last_steps, distil)] * bool(last_steps),
        ]


class PixAdvWarmup(Section):
    lambda_adv: Weight = 0.1
    discriminator_lr: Positive = 1e-5


class PixAdvRound(PixAdvWarmup):
    adversarial: Literal["bce", "pixadv"] = "pixadv"
    confidence: Share = 0.9


class PixAdvUda(MethodSettings, PixAdvRound):
    one_label_set: ClassVar = True
    diagnostics: ClassVar = "pixadv_diagnostics.PixAdvWeights"
    rounds: Annotated[int, Field(ge=0, le=10)] = 2

    def stops(self) -> list[dict[str, Any]]:
        return [{"rounds": done} for done in range(self.rounds + 1)]

    def phases(self, plan: Plan) -> list[Phase]:
        rounds = [self.part(PixAdvWarmup), *[self.part(PixAdvRound)] * self.rounds]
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
        return [Phase("self_training", ("labelled", "unlabelled"), plan.all_steps, self)]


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


PLUGIN_METHODS: dict[str, type[MethodSettings]] = {}


def all_methods() -> type[Methods]:
    """With a field for each method that a plugin has registered."""
    return extended(tuple(PLUGIN_METHODS.items()))


@cache
def extended(added: tuple[tuple[str, type[MethodSettings]], ...]) -> type[Methods]:
    fields: dict[str, Any] = {name: (settings, settings()) for name, settings in added}
    return create_model("Methods", __base__=Methods, **fields) if fields else Methods
