"""Times c2a's Cluster-to-Adapt step against the same maths as the field's public code writes it.

    python benchmarks/step.py

The plain step runs in float32 with one encoder pass a stream, batch norm layers in evaluation mode and
torch's default layout and optimisers. Both start from the same random weights, and must give the same losses.
"""

import argparse
import copy
import json
import statistics
import tempfile
import time

import numpy as np
import timm
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch.utils.flop_counter import FlopCounterMode

from c2a.config.methods import ClusterToAdapt
from c2a.config.sections import Model, Optimiser
from c2a.data.masks import VOID
from c2a.data.streams import Batch
from c2a.memory import keep_freed_memory
from c2a.methods.base import Context
from c2a.methods.c2a import Objective, ramp
from c2a.models.device import best_device
from c2a.models.network import Network
from c2a.models.precision import has_bfloat16
from c2a.models.timm_backbones import damp_residual_branches
from c2a.training.loop import Trainer

CLASSES = {"source": [f"s{n}" for n in range(19)], "target": [f"t{n}" for n in range(13)]}
RATES = Optimiser(name="sgd", lr=2.5e-4, head_lr=2.5e-3, weight_decay=5e-4, warmup=0)
STEPS, STEP = 20_000, 2000
DEVICE = best_device()


class Plain:
    def __init__(self, encoder, method):
        self.encoder = encoder.to(DEVICE).eval()
        for layer in encoder.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.requires_grad_(False)
        own = copy.deepcopy(method).to(DEVICE)
        self.heads = {role: head.branches for role, head in own.network.heads.items()}
        self.mean, self.std = own.network.encoder.mean, own.network.encoder.std
        self.projection, self.centres, self.discriminator = own.projection, own.centres, own.discriminator
        groups = [
            {"params": [each for each in encoder.parameters() if each.requires_grad]},
            {"params": own.network.heads.parameters(), "lr": RATES.head_lr},
            *own.param_groups(RATES),
        ]
        self.optimiser = torch.optim.SGD(groups, RATES.lr, momentum=0.9, weight_decay=RATES.weight_decay)
        self.judge_optimiser = torch.optim.Adam(self.discriminator.parameters(), 1e-4, betas=(0.9, 0.99))

    def encode(self, batch):
        return self.encoder.forward_features((batch.inputs - self.mean) / self.std)

    def predict(self, maps, role, size):
        return F.interpolate(sum(branch(maps) for branch in self.heads[role]), size, mode="bilinear")

    def step(self, batches, step):
        self.optimiser.zero_grad()
        self.judge_optimiser.zero_grad()
        self.discriminator.requires_grad_(False)
        losses, logits, size = {}, {}, batches["source"].size
        for role, head in (("source", "source"), ("labelled", "target")):
            logits[head] = self.predict(self.encode(batches[role]), head, size)
            losses[head] = F.cross_entropy(logits[head], batches[role].masks.long(), ignore_index=VOID)
            losses[head].backward()
        maps = [self.encode(batches[role]) for role in ("bridge", "unlabelled")]
        bridge = self.predict(maps[0], "source", size).softmax(1)
        losses["adversarial"] = 0.001 * self.discriminator(bridge).square().mean()
        cells = self.projection(torch.cat(maps)).permute(0, 2, 3, 1).flatten(0, 2)
        p = (F.normalize(cells, dim=1) @ F.normalize(self.centres, dim=1).T).softmax(1)
        q = F.normalize((p**2 / p.sum(0)).detach(), p=1, dim=1)
        losses["cluster"] = ramp(step / STEPS) * -p.max(1).values.log().mean()
        losses["kl"] = ramp(step / STEPS) * F.kl_div(p.log(), q, reduction="batchmean")
        (losses["adversarial"] + losses["cluster"] + losses["kl"]).backward()
        self.discriminator.requires_grad_(True)
        on_source, on_bridge = (
            self.discriminator(logits["source"].detach().softmax(1)),
            self.discriminator(bridge.detach()),
        )
        losses["discriminator"] = on_source.square().mean() + (on_bridge - 1).square().mean()
        losses["discriminator"].backward()
        self.optimiser.step()
        self.judge_optimiser.step()
        return losses


def build(backbone):
    encoder = timm.create_model(backbone, output_stride=8)
    damp_residual_branches(encoder)
    with tempfile.NamedTemporaryFile(suffix=".safetensors") as file:
        save_file(encoder.state_dict(), file.name)
        network = Network(Model(backbone=backbone, weights=file.name, frozen=False, head="deeplab"), CLASSES)
    shapes = {"weight": (128, network.width), "bias": (128,), "centres": (10, 128)}
    centres = {
        name: np.random.default_rng(0).normal(0, 0.03, shape).astype("f") for name, shape in shapes.items()
    }
    method = Objective(network, Context(ClusterToAdapt(), STEPS, centres=centres))
    return Plain(encoder, method), Trainer(method, RATES, "float32")


def random_batches(count, side):
    def batch(classes):
        masks = (
            torch.randint(classes, (count, side, side)) if classes else torch.full((count, side, side), VOID)
        )
        images = torch.randint(256, (count, 3, side, side), dtype=torch.uint8)
        return Batch(images.to(DEVICE), masks.to(DEVICE, torch.uint8))

    return {"source": batch(19), "labelled": batch(13), "unlabelled": batch(0), "bridge": batch(0)}


def seconds(action):
    began = time.perf_counter()
    action()
    if DEVICE.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - began


def main():
    on_gpu = DEVICE.type == "cuda"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--backbone", default="resnet101")
    parser.add_argument("--crop", type=int, default=321)
    parser.add_argument("--batch", type=int, default=4 if on_gpu else 1, help="images a stream")
    parser.add_argument("--repeats", type=int, default=20 if on_gpu else 3)
    arguments = parser.parse_args()
    torch.manual_seed(0)
    (plain, ours), batches = build(arguments.backbone), random_batches(arguments.batch, arguments.crop)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        wanted = plain.step(batches, STEP)
        with FlopCounterMode(display=False) as counter:
            found = ours.step(batches, STEP)
    for name, loss in (found.segmenter | found.discriminator).items():
        torch.testing.assert_close(
            loss, wanted[name], rtol=1e-3, atol=1e-6, msg=f"The loss '{name}' differs."
        )
    print("The losses agree in float32.")
    ours.precision = "auto"
    steps = [lambda each=each: each.step(batches, STEP) for each in (plain, ours)]
    for step in steps * (3 * on_gpu) + steps[1:] * has_bfloat16(DEVICE):  # kernels are chosen on first use
        seconds(step)
    times = [[seconds(step) for step in steps] for _ in range(arguments.repeats)]
    plain_time, our_time = map(statistics.median, zip(*times, strict=True))
    square = torch.randn(2048, 2048, device=DEVICE)
    multiply_rate = 2 * 2048**3 / min(seconds(lambda: square @ square) for _ in range(5))
    result = {
        "device": torch.cuda.get_device_name() if on_gpu else f"CPU, {torch.get_num_threads()} threads",
        "bfloat16": has_bfloat16(DEVICE),
        "plain_seconds": round(plain_time, 3),
        "c2a_seconds": round(our_time, 3),
        "share_of_float32_multiply_rate": round(counter.get_total_flops() / our_time / multiply_rate, 2),
        "speedup": round(plain_time / our_time, 2),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    keep_freed_memory()  # the plain code gets what jobs get
    main()
