"""Universal semi-supervised segmentation (Kalluri et al., 2019)."""

from pathlib import Path

from c2a.config.methods import UnivSeg
from c2a.data.streams import Steps
from c2a.methods.base import HEAD_OF, Batches, Losses, supervised_losses
from c2a.methods.prototypes import WithPrototypes
from c2a.progress import track

OWN_AND_OTHER = {"unlabelled": ("target", "source"), "unlabelled_source": ("source", "target")}
MOST_IMAGES = 500  # a class's mean has settled long before


class Objective(WithPrototypes):
    settings: UnivSeg

    def on_train_start(self, data: Steps, scratch: Path) -> None:
        for role, head in HEAD_OF.items():
            stream = data.streams[role]
            names = stream.names[:MOST_IMAGES]
            for name in track(names, f"Averaging the {head}'s classes", len(names)):
                batch = stream.whole(name, self.device)
                embeddings = self.embedding(self.features({role: batch})[role])
                sums = self.class_sums(embeddings, batch, head)[:, :-1]  # only their direction counts
                self.means(head).add_(sums)

    def losses(self, batches: Batches, step: int) -> Losses:
        features = self.features(batches)
        terms = supervised_losses(self.labelled_logits(features, batches), batches)
        for role, (own, other) in OWN_AND_OTHER.items():
            embeddings = self.embedding(features[role])
            terms[f"{own} within"] = self.settings.weight * self.prototype_entropy(
                embeddings, batches[role], own
            )
            terms[f"{own} across"] = self.settings.weight * self.prototype_entropy(
                embeddings, batches[role], other
            )
        return Losses(terms)
