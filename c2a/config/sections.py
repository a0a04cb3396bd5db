"""The sections that methods share. Their defaults are the recommended recipe."""

from typing import Annotated, Literal

from pydantic import Field

from c2a.config.base import Count, Positive, Range, Section, Weight, Whole

Precision = Literal["auto", "float32", "bfloat16"]
Side = Annotated[int, Field(ge=32, le=16384)]


class Encoding(Section):
    """What decides an encoder's maps."""

    backbone: str = "vit_small_patch14_dinov2.lvd142m"
    pretrained: bool = True
    weights: str | None = None
    blocks: Annotated[int, Field(ge=1, le=4)] = 2
    short_side: Annotated[tuple[Side, Side], Range] = (336, 504)


class Model(Encoding):
    frozen: bool = True
    head: Literal["mixer", "linear", "deeplab", "dpt"] = "mixer"


class Optimiser(Section):
    name: Literal["adamw", "sgd"] = "adamw"
    lr: Positive = 2e-5
    head_lr: Positive = 2e-3
    weight_decay: Weight = 0.05
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.9
    warmup: Whole = 20


class Augment(Section):
    crop: Annotated[int, Field(ge=32, le=4096)] = 224
    aspect: Annotated[float, Field(ge=1, le=4)] = 1.0
    scale: Annotated[tuple[Positive, Positive], Range] = (0.5, 1.5)
    flip: bool = True
    views: Annotated[int, Field(ge=0, le=16)] = 8


class Predict(Section):
    flip: bool = False
    refine: bool = True
    keep_scale: bool = True


class Embed(Section):
    images: Count = 400


class Pretrain(Section):
    steps: Count = 200
    source_steps: Count | None = None


class Train(Section):
    steps: Count = 600
    checkpoint_every: Count = 200
    processes: Annotated[int, Field(ge=1, le=256)] = 1
    nodes: Count = 1


class Features(Section):
    cells: Annotated[int, Field(ge=1, le=5_000_000)] = 100_000


class Centres(Section):
    clusters: Annotated[int, Field(ge=2, le=1000)] = 10
    dimensions: Count = 128
    iterations: Count = 25
