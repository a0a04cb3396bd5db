"""Not All Areas Are Equal, after Sun et al. (2019): source pixels that resemble the target count more."""

import torch
import torch.nn.functional as F
from torch import nn

from c2a.data.masks import VOID
from c2a.methods.base import Batches, Context, Losses, Method
from c2a.methods.losses import cross_entropy, domain_loss, masked_mean, pixel_ce
from c2a.models.discriminators import image_discriminator, patch_discriminator, pixel_discriminator
from c2a.models.network import Network

LEVELS = {"pixel": pixel_discriminator, "patch": patch_discriminator, "image": image_discriminator}


class Objective(Method):
    discriminator: nn.ModuleDict

    def __init__(self, network: Network, context: Context) -> None:
        super().__init__(network, context)
        classes = len(network.classes["target"])
        self.discriminator = nn.ModuleDict({level: build(classes) for level, build in LEVELS.items()})
        self.discriminator_lr = self.settings.discriminator_lr

    def losses(self, batches: Batches, step: int) -> Losses:
        logits, source = self.labelled_logits(self.features(batches), batches), batches["source"]
        maps = torch.cat([logits["source"], logits["labelled"]]).detach().softmax(1)
        domain_logits = {
            level: discriminator(maps).chunk(2) for level, discriminator in self.discriminator.items()
        }
        similarity_to_target = torch.stack(
            [
                F.interpolate(each.detach().sigmoid(), source.size, mode="bilinear")
                for each, _ in domain_logits.values()
            ]
        ).mean(0)[:, 0]
        known = source.labels != VOID
        weights = similarity_to_target / masked_mean(similarity_to_target, known).clamp(min=1e-12)
        terms = {
            "source": masked_mean(weights * pixel_ce(logits["source"], source.labels), known),
            "target": cross_entropy(logits["labelled"], batches["labelled"].labels),
        }
        return Losses(
            terms, {f"{level} discriminator": domain_loss(*each) for level, each in domain_logits.items()}
        )
