"""Run with `make test-gpu`. They need neither Snakemake, DVC nor FAISS."""

import numpy as np
import pytest
import torch

from c2a.config.methods import Methods
from c2a.data.streams import Batch
from c2a.training.loop import Trainer
from tests.test_methods import RATES, SHARED, build

pytestmark = pytest.mark.gpu


def step(name, device, precision):
    torch.manual_seed(0)
    method, batches = build(name, SHARED)
    batches = {role: Batch(each.inputs.to(device), each.masks.to(device)) for role, each in batches.items()}
    trainer = Trainer(method, RATES, precision, torch.device(device))
    return trainer, batches, {key: term.item() for key, term in trainer.step(batches, 4).segmenter.items()}


@pytest.mark.parametrize(
    "name", [name for name in Methods.model_fields if name not in ("recommended", "self_training")]
)
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 5e-3), ("bfloat16", 0.1)])
def test_a_step_on_the_gpu_has_the_cpus_losses(name, precision, tolerance):
    assert step(name, "cuda", precision)[2] == pytest.approx(
        step(name, "cpu", "float32")[2], rel=tolerance, abs=1e-3
    )


@pytest.mark.parametrize("name", ["c2a", "recommended", "pixda"])
def test_a_step_never_waits_for_the_gpu(name):
    trainer, batches, _ = step(name, "cuda", "auto")
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = trainer.step(batches, 5)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert np.isfinite(sum(losses.segmenter.values()).item())
