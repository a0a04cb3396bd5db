"""The one training loop. Only it runs backward, steps optimisers and saves checkpoints."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import torch

from c2a.config.sections import Optimiser
from c2a.data.parallel import parallel_map
from c2a.data.streams import Steps
from c2a.methods.base import Batches, Losses, Method
from c2a.models.device import best_device, to_device
from c2a.models.precision import autocast, uses_bfloat16
from c2a.models.processes import rank
from c2a.progress import log, track
from c2a.training.checkpoints import read_checkpoint, write_checkpoint
from c2a.training.history import History, Rows, diverged
from c2a.training.optimisers import build_optimisers, rate_factor
from c2a.training.parallel import averaging

CURVE_POINTS = 100
LONGEST_WINDOW = 50
SAMPLE_POINTS = 5


class Watcher(Protocol):
    def score(self) -> float | None: ...

    def show(self, history: Rows) -> None: ...


class Trainer:
    def __init__(
        self, method: Method, rates: Optimiser, precision: str, device: torch.device | None = None
    ) -> None:
        self.device = device or best_device()
        self.method = method.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        network = method.network
        in_float32_on_cpu = self.device.type == "cpu" and not uses_bfloat16(precision, self.device)
        if in_float32_on_cpu and not (network.settings.frozen or network.encoder.is_transformer):
            # With channels last, the weight gradients of wide convolutions take up to three times as long.
            network.encoder.memory_format = torch.contiguous_format
            network.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        self.optimisers = build_optimisers(method, rates)
        self.owned = {
            name: [parameter for group in optimiser.param_groups for parameter in group["params"]]
            for name, optimiser in self.optimisers.items()
        }
        self.averaging = {name: averaging(parameters) for name, parameters in self.owned.items()}
        self.warmup = rates.warmup
        self.precision = precision
        self.history = History()
        torch.backends.cudnn.benchmark = True

    def step(self, batches: Batches, step: int) -> Losses:
        with autocast(self.precision, self.device):
            losses = self.method.losses(batches, step)
        active = [name for name in reversed(self.optimisers) if getattr(losses, name)]
        for name in active:
            loss = self.averaging[name](torch.stack(list(getattr(losses, name).values())).sum())
            loss.backward(inputs=self.owned[name], retain_graph=name != active[-1])
        for name in active:
            optimiser = self.optimisers[name]
            for group in optimiser.param_groups:
                group["lr"] = group["initial_lr"] * rate_factor(step, self.method.steps, self.warmup)
            optimiser.step()
            optimiser.zero_grad()
        self.method.on_step_end(step)
        return losses

    def fit(
        self, data: Steps, scratch: Path, checkpoint_every: int, title: str, monitor: Watcher | None = None
    ) -> None:
        with torch.no_grad(), autocast(self.precision, self.device):
            self.method.on_train_start(data, scratch / f"process{rank()}")
        steps, start = self.method.steps, self.resume(scratch)
        window, done = min(max(steps // CURVE_POINTS, 5), LONGEST_WINDOW), start
        scored_after = {round(steps * point / SAMPLE_POINTS) for point in range(1, SAMPLE_POINTS)}
        for step, batches in enumerate(track(self.batches(data, start), title, steps, start), start):
            torch.manual_seed(data.seed * 1_000_003 + step)
            self.history.add(self.step(batches, step))
            done = step + 1
            if done % window == 0:
                self.history.close_window(done)
            if monitor and (done % window == 0 or done in scored_after):
                self.report(monitor, done, scores=done in scored_after and window < done < steps)
            if done % checkpoint_every == 0 and done < steps:
                self.save(scratch, done)
        self.history.close_window(done)
        self.check_weights(done)
        if monitor:
            self.report(monitor, done, scores=done > window)

    def report(self, monitor: Watcher, step: int, scores: bool) -> None:
        if scores and (score := monitor.score()) is not None:
            self.history.rows["sample"].append({"step": step, "mIoU": score})
        monitor.show(self.history.rows)

    def batches(self, data: Steps, start: int) -> Iterator[Batches]:
        while start < self.method.steps:
            with torch.no_grad(), autocast(self.precision, self.device):
                stop = min(self.method.update_sampler(data, start), self.method.steps)
            if stop == start:
                return
            yield from self.load(data, range(start, stop))
            start = stop

    def load(self, data: Steps, steps: range) -> Iterator[Batches]:
        def read(step: int) -> dict[str, list[torch.Tensor]]:
            pins = self.device.type == "cuda"
            return {
                role: [each.pin_memory() if pins else each for each in parts]
                for role, parts in data[step].items()
            }

        # Threads need no shared memory, of which containers have little. On a CPU they would only take cores.
        for streams in map(read, steps) if self.device.type == "cpu" else parallel_map(read, steps):
            yield {
                role: data.streams[role].batch_type(*(to_device(part, self.device) for part in parts))
                for role, parts in streams.items()
            }

    def check_weights(self, step: int) -> None:
        weights = [each for each in self.method.parameters() if each.requires_grad]
        if not torch.nn.utils.get_total_norm(weights).isfinite():
            raise diverged(f"the loss or the weights turned NaN by step {step}")

    def save(self, scratch: Path, step: int) -> None:
        self.check_weights(step)
        frozen = self.method.network.settings.frozen
        weights = self.method.state_dict()
        state = {
            "step": step,
            "method": {name: each for name, each in weights.items() if not (frozen and ".encoder." in name)},
            "optimisers": {name: each.state_dict() for name, each in self.optimisers.items()},
            "history": self.history.rows,
            "window": [vars(losses) for losses in self.history.window],
        }
        if rank() == 0:
            write_checkpoint(scratch, state)

    def resume(self, scratch: Path) -> int:
        if not (state := read_checkpoint(scratch, self.device)):
            return 0
        self.method.load_state_dict(state["method"], strict=False)
        for name, optimiser in self.optimisers.items():
            optimiser.load_state_dict(state["optimisers"][name])
        self.history.rows = state["history"]
        self.history.window = [Losses(**losses) for losses in state["window"]]
        log.info(f"Resuming at step {state['step']}")
        return state["step"]
