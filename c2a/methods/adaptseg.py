"""AdaptSegNet (Tsai et al., 2018), on the encoder's map where the label sets differ."""

import torch.nn.functional as F

from c2a.config.methods import AdaptSeg
from c2a.methods.base import Batches, Context, Losses, Method, supervised_losses
from c2a.methods.losses import domain_loss
from c2a.models.discriminators import map_discriminator, patch_discriminator
from c2a.models.network import Network


class Objective(Method):
    settings: AdaptSeg

    def __init__(self, network: Network, context: Context) -> None:
        super().__init__(network, context)
        classes = network.classes["target"]
        self.on_softmax = network.classes["source"] == classes
        self.discriminator = (
            patch_discriminator(len(classes)) if self.on_softmax else map_discriminator(network.width)
        )
        self.discriminator_lr = self.settings.discriminator_lr

    def losses(self, batches: Batches, step: int) -> Losses:
        assert self.discriminator
        features = self.features(batches)
        logits = self.labelled_logits(features, batches)
        source, target = features["source"], features["unlabelled"]
        if self.on_softmax:
            source = logits["source"].softmax(1)
            target = self.network.logits(target, "target", batches["unlabelled"].size).softmax(1)
        on_source, on_target = self.discriminator(source.detach()), self.discriminator(target)
        adversarial = self.settings.lambda_adv * F.softplus(on_target).mean()
        return Losses(
            supervised_losses(logits, batches) | {"adversarial": adversarial},
            {"discriminator": domain_loss(on_source, on_target)},
        )
