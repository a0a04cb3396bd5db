"""The settings of the default method."""

from typing import Annotated, ClassVar

from pydantic import Field

from c2a.config.base import Share, Weight
from c2a.config.phases import MethodSettings, Phase, Plan

Dropout = Annotated[float, Field(ge=0, lt=1)]


class Recommended(MethodSettings):
    defaults: ClassVar = {"model": {"blocks": 4}}
    balance: Weight = 0.5
    dice_weight: Weight = 1.0
    dropout: Dropout = 0.4
    patch_dropout: Dropout = 0.25
    detail: bool = True
    crf_weight: Weight = 3.0
    unlabelled_weight: Weight = 0.0
    unlabelled_dropout: Dropout = 0.8
    unlabelled_start: Share = 0.3
    confidence: Share = 0.8
    teacher_momentum: Share = 0.99
    source_weight: Weight = 0.1

    @property
    def needs_originals(self) -> bool:
        return self.detail

    def phases(self, plan: Plan) -> list[Phase]:
        streams = ("labelled", *["unlabelled"] * bool(self.unlabelled_weight), *["source"] * plan.has_source)
        return [Phase("recommended", streams, plan.all_steps, self)]
