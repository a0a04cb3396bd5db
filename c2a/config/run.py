"""Everything that decides one run."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SerializeAsAny, field_validator, model_validator

from c2a.config.base import Count, Section, Whole
from c2a.config.methods import Methods, all_methods
from c2a.config.phases import MethodSettings, Phase, Plan
from c2a.config.sections import (
    Augment,
    Centres,
    Embed,
    Features,
    Model,
    Optimiser,
    Precision,
    Predict,
    Pretrain,
    Train,
)
from c2a.errors import likely_fix

STREAMS = ("labelled", "unlabelled", "source", "unlabelled_source", "bridge")


def check_shots(value: Any) -> int | str:
    if value == "all" or str(value).lower().endswith(".txt"):
        return value
    if str(value).isdecimal() and int(value) > 0:
        return int(value)
    raise ValueError(
        f"must be a number of images from 1 up, or `all`, or a .txt file of names, not {value!r}"
    )


class Settings(Section):
    model: Model = Model()
    precision: Precision = "auto"
    batch: Annotated[int, Field(ge=1, le=1024)] = 8
    augment: Augment = Augment()
    optimiser: Optimiser = Optimiser()
    predict: Predict = Predict()
    embed: Embed = Embed()
    pretrain: Pretrain = Pretrain()
    features: Features = Features()
    centres: Centres = Centres()
    train: Train = Train()
    methods: SerializeAsAny[Methods] = Field(default_factory=lambda: all_methods()())

    @field_validator("methods", mode="before")
    @classmethod
    def include_plugins(cls, given: Any) -> Methods:
        return all_methods().model_validate(given)


class Run(Settings):
    target: str
    source: str | None = None
    bridge: str | None = None
    test: list[str] = Field([])
    method: str = "recommended"
    shots: Annotated[int | str, BeforeValidator(check_shots)] = "all"
    shots_per_group: Count | None = None
    pick: Literal["random", "suggest"] = "random"
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    split: Whole | None = None

    @field_validator("method")
    @classmethod
    def check_method(cls, name: str) -> str:
        if name not in (known := all_methods().model_fields):
            raise ValueError(f"there is no method '{name}'. {likely_fix(name, known)}")
        return name

    @model_validator(mode="after")
    def check_whole(self) -> Self:
        streams = {role for phase in self.phases for role in phase.streams}
        if not streams or not streams <= set(STREAMS) or self.phases[-1].stage != "train":
            raise ValueError(
                f"the phases of the method {self.method} must draw on some of {', '.join(STREAMS)},"
                " and the last must be of the stage `train`. Correct its plugin"
            )
        if "bridge" in streams and not self.bridge:
            raise ValueError(f"the method {self.method} needs a bridge. Add `bridge:` to the experiment")
        if not self.source and streams & {"source", "unlabelled_source"}:
            raise ValueError(f"the method {self.method} needs a source. Add `source:` to the experiment")
        if self.shots_per_group and self.shots != "all":
            raise ValueError("give `shots` or `shots_per_group`, not both")
        if self.pick == "suggest" and (isinstance(self.shots, str) or self.split is not None):
            raise ValueError("`pick: suggest` needs a number of `shots`, and no `split`")
        if self.shots_file and self.split is not None:
            raise ValueError("give a file as `shots`, or `split`, not both")
        if self.batch % self.train.processes or self.train.processes % self.train.nodes:
            raise ValueError("make `batch` a multiple of train.processes, and that a multiple of train.nodes")
        if self.features.cells < self.centres.clusters:
            raise ValueError("raise features.cells to centres.clusters or more")
        return self

    @property
    def shots_file(self) -> str | None:
        return self.shots if isinstance(self.shots, str) and self.shots != "all" else None

    @property
    def method_config(self) -> MethodSettings:
        return getattr(self.methods, self.method)

    @property
    def phases(self) -> list[Phase]:
        return self.method_config.phases(
            Plan(
                self.pretrain.steps,
                self.train.steps,
                bool(self.source),
                bool(self.bridge),
                self.pretrain.source_steps,
            )
        )
