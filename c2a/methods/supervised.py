"""Cross-entropy on each labelled stream: `target_only`, `joint`, `finetune` and all pretraining."""

from c2a.methods.base import Batches, Losses, Method, supervised_losses


class Objective(Method):
    def losses(self, batches: Batches, step: int) -> Losses:
        return Losses(supervised_losses(self.labelled_logits(self.features(batches), batches), batches))
