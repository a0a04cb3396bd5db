"""One round of the PixAdv loss without target labels, from the supplement of Tavera et al. (2022)."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch.nn.functional as F

from c2a.config.methods import PixAdvRound
from c2a.data.masks import VOID
from c2a.data.packs import Pack, write_pack
from c2a.data.streams import Steps, Stream
from c2a.methods.base import Batches, Context, Losses, Method
from c2a.methods.losses import cross_entropy, domain_loss, pixadv_loss
from c2a.models.discriminators import pixel_discriminator
from c2a.models.network import Network
from c2a.progress import track

LEVELS = 2**16  # a confidence is kept as the bits of its float16, which sort as it does


def level(confidence: np.ndarray | float) -> np.ndarray:
    return np.asarray(confidence, np.float16).view(np.uint16)


class Objective(Method):
    def __init__(self, network: Network, context: Context) -> None:
        super().__init__(network, context)
        self.has_pseudo_labels = isinstance(self.settings, PixAdvRound)
        self.discriminator = pixel_discriminator(len(network.classes["target"]))
        self.discriminator_lr = self.settings.discriminator_lr

    def on_train_start(self, data: Steps, scratch: Path) -> None:
        if not self.has_pseudo_labels:
            return
        target = data.streams["unlabelled"]
        histogram = np.zeros((len(self.network.classes["target"]), LEVELS), np.int64)
        write_pack(scratch / "predictions", self.predict(target, histogram))
        medians = (2 * histogram.cumsum(1) >= histogram.sum(1, keepdims=True)).argmax(1)
        thresholds, pseudo_labels = (
            np.minimum(medians, level(self.settings.confidence)),
            Pack(scratch / "predictions"),
        )

        def confident(name: str) -> tuple[str, np.ndarray]:
            classes, levels = pseudo_labels[name]
            return name, np.where(levels >= thresholds[classes], classes, VOID).astype(np.uint8)

        write_pack(scratch / "labels", map(confident, target.names))
        target.set_masks(Pack(scratch / "labels"))

    def predict(self, target: Stream, histogram: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each pixel's class and confidence, which are counted into `histogram` on the way."""
        for name in track(target.names, "Pseudo-labelling", len(target.names)):
            confidence, best = self.whole_logits(target.whole(name, self.device))[0].softmax(0).max(0)
            classes, levels = best.cpu().numpy().astype(np.uint16), level(confidence.cpu().numpy())
            np.add.at(histogram, (classes, levels), 1)
            yield name, np.stack([classes, levels])

    def losses(self, batches: Batches, step: int) -> Losses:
        assert self.discriminator
        features, labels = self.features(batches), batches["unlabelled"].labels
        source, target = (
            self.network.logits(features[role], "target", batches[role].size)
            for role in ("source", "unlabelled")
        )
        on_source, on_target = (
            self.discriminator(source.detach().softmax(1)),
            self.discriminator(target.softmax(1)),
        )
        terms = {"source": cross_entropy(source, batches["source"].labels)}
        if self.has_pseudo_labels:
            terms["pseudo-labels"] = cross_entropy(target, labels)
        by_pixel = self.has_pseudo_labels and self.settings.adversarial == "pixadv"
        adversarial = pixadv_loss(target, labels, on_target) if by_pixel else F.softplus(on_target).mean()
        terms["adversarial"] = self.settings.lambda_adv * adversarial
        return Losses(terms, {"discriminator": domain_loss(on_source, on_target)})
