"""PixDA (Tavera et al., 2022): pixel-by-pixel alignment with sample selection, and then distillation."""

import copy
import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from c2a.config.methods import PixDaAlignment, PixDaDistillation
from c2a.data.batches import batches as in_batches
from c2a.data.masks import VOID
from c2a.data.streams import Batch, Steps
from c2a.methods.base import HEAD_OF, Batches, Context, Losses, Method
from c2a.methods.fda import restyle, with_restyled_source
from c2a.methods.losses import domain_loss, masked_mean, pixadv_loss, pixel_ce
from c2a.models.discriminators import patch_discriminator, pixel_discriminator
from c2a.models.network import Network
from c2a.models.processes import all_reduce_sum, rank, world_size
from c2a.progress import track


def focal_loss(logits: Tensor, labels: Tensor) -> Tensor:
    nll = pixel_ce(logits, labels)
    return masked_mean(torch.expm1(-nll).square() * nll, labels != VOID)


class Objective(Method):
    settings: PixDaAlignment
    discriminator: nn.ModuleDict

    def __init__(self, network: Network, context: Context) -> None:
        super().__init__(network, context)
        classes = len(network.classes["target"])
        self.discriminator = nn.ModuleDict(
            {"pixel": pixel_discriminator(classes), "image": patch_discriminator(classes)}
        )
        self.discriminator_lr = self.settings.discriminator_lr
        self.pool: list[str] = []
        self.selections: list[int] = []  # the steps at which they took place

    def get_extra_state(self) -> tuple[list[str], list[int]]:
        return self.pool, self.selections

    def set_extra_state(self, state: tuple[list[str], list[int]]) -> None:
        self.pool, self.selections = state

    def losses(self, batches: Batches, step: int) -> Losses:
        if self.settings.restyle:
            batches = with_restyled_source(batches, self.settings.band)
        logits = self.labelled_logits(self.features(batches), batches)
        terms = {HEAD_OF[role]: focal_loss(each, batches[role].labels) for role, each in logits.items()}
        source, target = logits["source"].detach().softmax(1), logits["labelled"].softmax(1)
        pixel, image = self.discriminator.values()
        on_target = pixel(target)
        pixadv = pixadv_loss(logits["labelled"], batches["labelled"].labels, on_target)
        discriminator_terms = {
            "pixel discriminator": domain_loss(pixel(source), on_target),
            "image discriminator": domain_loss(image(source), image(target.detach())),
        }
        counts = {"source pool": torch.tensor(float(len(self.pool)))}
        return Losses(
            terms | {"pixadv": self.settings.lambda_adv * pixadv}, discriminator_terms, counts=counts
        )

    def update_sampler(self, data: Steps, step: int) -> int:
        source = data.streams["source"]
        if step == 0:
            self.pool = source.names
        if not self.settings.select:
            return self.steps
        if step == self.next_selection(data.batch):
            threshold = self.settings.threshold * 2.0 ** min(len(self.selections), 100)
            self.pool = [name for name, score in self.similarity_to_target(data).items() if score > threshold]
            self.selections.append(step)
        source.pool, source.first_step = self.pool, max(self.selections, default=0)
        return step if self.selections and len(self.pool) < data.batch else self.next_selection(data.batch)

    def next_selection(self, batch: int) -> int:
        one_pass = math.ceil(len(self.pool) / batch)
        return max(self.selections, default=0) + max(one_pass, self.settings.select_after)

    def similarity_to_target(self, data: Steps) -> dict[str, float]:
        """How much each image of the pool looks like the target, restyled as it is in training."""
        source, shots = data.streams["source"], data.streams["labelled"]

        def restyled(index: int) -> Batch:
            batch = source.whole(self.pool[index], self.device)
            if not self.settings.restyle:
                return batch
            style = shots.whole(shots.names[index % len(shots.names)], self.device).inputs.float()
            style = F.interpolate(style, batch.size, mode="bilinear")
            return Batch(restyle(batch.inputs, style, self.settings.band), batch.masks)

        own, found = range(rank(), len(self.pool), world_size()), []
        images = track(map(restyled, own), "Selecting source images", len(own))
        for group in in_batches(images, lambda each: each.size, self.device):
            inputs, masks = (
                torch.cat([getattr(each, part) for each in group]) for part in ("inputs", "masks")
            )
            predicted = self.whole_logits(type(group[0])(inputs, masks)).softmax(1)
            found.append(F.softplus(self.discriminator["image"](predicted)).float().mean((1, 2, 3)))
        scores = torch.zeros(len(self.pool), device=self.device)
        if found:
            scores[rank() :: world_size()] = torch.cat(found)
        return dict(zip(self.pool, all_reduce_sum(scores).tolist(), strict=True))


class Distillation(Method):
    settings: PixDaDistillation

    def __init__(self, network: Network, context: Context) -> None:
        super().__init__(network, context)
        self.teacher = copy.deepcopy(network).requires_grad_(False)

    def losses(self, batches: Batches, step: int) -> Losses:
        batch, teacher = batches["labelled"], self.teacher
        logits = self.whole_logits(batch)
        teacher_logits = teacher.logits(teacher.neck(self.encode(batch, teacher)), "target", batch.size)
        soft = (teacher_logits / self.settings.distil_temperature).softmax(1)
        distillation = masked_mean(-(soft * logits.log_softmax(1)).mean(1), batch.valid)
        return Losses(
            {
                "target": focal_loss(logits, batch.labels),
                "distillation": self.settings.distil_weight * distillation,
            }
        )
