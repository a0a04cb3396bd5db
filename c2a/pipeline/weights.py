"""Downloads pretrained weights where `snakemake` runs, so that jobs need no network."""

from functools import cache

from c2a.config.backbones import cached_weights
from c2a.config.sections import Encoding
from c2a.pipeline.graph import Job
from c2a.stages.specs import EmbedConfig, TrainConfig


@cache
def download(backbone: str) -> None:
    if not cached_weights(f"timm/{backbone}"):
        from c2a.models.timm_backbones import create_backbone  # slow to import

        create_backbone(Encoding(backbone=backbone), load=True)


def fetch_weights(job: Job) -> None:
    if isinstance(job.config, EmbedConfig | TrainConfig) and "weights" not in job.parents:
        model = job.config.model
        if model.pretrained and not model.weights:
            download(model.backbone)
