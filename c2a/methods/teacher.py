"""Methods whose result is a moving average of the network, which also labels the unlabelled images."""

import copy

import torch
from torch.optim.swa_utils import get_ema_multi_avg_fn

from c2a.methods.base import Context, Method
from c2a.models.network import Network


class WithTeacher(Method):
    warmup = 1  # with 1, the first steps are averaged evenly; more forgets them sooner

    def __init__(self, network: Network, context: Context) -> None:
        super().__init__(network, context)
        shared = {id(network.encoder): network.encoder} if network.settings.frozen else {}
        self.teacher = copy.deepcopy(network, shared).requires_grad_(False)
        self.momentum = self.settings.teacher_momentum
        pairs = zip(self.teacher.parameters(), network.parameters(), strict=True)
        self.pairs = [(average, current) for average, current in pairs if current.requires_grad]

    @torch.no_grad()
    def on_step_end(self, step: int) -> None:
        averages, currents = (list(side) for side in zip(*self.pairs, strict=True))
        decay = min(self.momentum, step / (step + self.warmup))
        if self.teacher.detail and self.network.detail:  # its batch norm's statistics are averaged too
            averages += filter(torch.is_floating_point, self.teacher.detail.buffers())
            currents += filter(torch.is_floating_point, self.network.detail.buffers())
        get_ema_multi_avg_fn(decay)(averages, currents, None)

    @torch.no_grad()
    def pseudo_labels(self, maps: torch.Tensor, size: torch.Size) -> tuple[torch.Tensor, torch.Tensor]:
        """The teacher's confidence and class for each pixel."""
        confidence, labels = self.teacher.logits(self.teacher.neck(maps), "target", size).softmax(1).max(1)
        return confidence, labels

    @property
    def result(self) -> Network:
        return self.teacher
