"""An encoder with one head for each label set."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from c2a.config.sections import Model
from c2a.hashing import digest
from c2a.models.encoders import build_encoder
from c2a.models.hardware import compute_type
from c2a.models.heads import build_head, build_neck


class Network(nn.Module):
    def __init__(self, settings: Model, classes: dict[str, list[str]], load: bool = True) -> None:
        """`classes` holds the class names of the roles `source` and `target`."""
        super().__init__()
        self.settings = settings
        self.classes = classes
        self.encoder = build_encoder(settings, settings.frozen, load)
        self.neck, self.width = build_neck(settings.head, self.encoder.widths)
        # Heads are named by their classes, so equal label sets share one, across phases too.
        self.head_names = {role: digest(names) for role, names in classes.items()}
        self.heads = nn.ModuleDict()
        for role in sorted(classes, reverse=True):  # the target's first: a source does not change its start
            if self.head_names[role] not in self.heads:
                self.heads[self.head_names[role]] = build_head(settings.head, self.width, len(classes[role]))

    def encode(self, inputs: Tensor) -> Tensor:
        """Cached maps, which alone come as float16, have been through the encoder already."""
        maps = inputs if inputs.dtype == torch.float16 else self.encoder(inputs)
        return maps.to(compute_type(maps.device))

    def features(self, inputs: dict[str, Tensor]) -> dict[str, Tensor]:
        """All streams in one pass."""
        features = self.neck(self.encode(torch.cat(list(inputs.values()))))
        # Cut with channels last, so that the gradient comes back so, in whatever layouts the losses leave it.
        parts = features.permute(0, 2, 3, 1).split([len(each) for each in inputs.values()])
        return {role: part.permute(0, 3, 1, 2) for role, part in zip(inputs, parts, strict=True)}

    def logits(self, features: Tensor, role: str, size: torch.Size | None = None) -> Tensor:
        logits = self.heads[self.head_names[role]](features).float().contiguous()
        return logits if size in (None, logits.shape[-2:]) else F.interpolate(logits, size, mode="bilinear")

    def place(self, device: torch.device) -> "Network":
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
