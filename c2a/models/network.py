"""An encoder with one head for each label set."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from c2a.config.sections import Model
from c2a.models.detail import DetailBranch
from c2a.models.encoders import build_encoder
from c2a.models.heads import build_head, build_neck
from c2a.models.precision import compute_type


class Network(nn.Module):
    def __init__(
        self, settings: Model, classes: dict[str, list[str]], load: bool = True, detail: bool = False
    ) -> None:
        """`classes` holds the class names of the roles `source` and `target`."""
        super().__init__()
        self.settings = settings
        self.classes = classes
        self.encoder = build_encoder(settings, settings.frozen, load)
        self.neck, self.width = build_neck(settings.head, self.encoder.widths)
        self.heads = nn.ModuleDict()
        # The target's head comes first, so that adding a source does not change its initial weights.
        for role in ("target", "source"):
            if role in classes and (role == "target" or classes[role] != classes.get("target")):
                self.heads[role] = build_head(settings.head, self.width, len(classes[role]))
        self.detail = DetailBranch(self.width, len(classes["target"])) if detail else None

    def head(self, role: str) -> nn.Module:
        """A source with the target's classes shares the target's head."""
        return self.heads[role if role in self.heads else "target"]

    def start_from(self, earlier: "Network") -> None:
        """Copy an earlier phase's weights, and those of its heads that have the same classes."""
        for name, part in self.named_children():
            if part is not self.heads and getattr(earlier, name) is not None:
                part.load_state_dict(earlier.get_submodule(name).state_dict())
        for role, head in self.heads.items():
            for earlier_role, names in earlier.classes.items():
                if names == self.classes[role]:
                    head.load_state_dict(earlier.head(earlier_role).state_dict())

    def encode(self, images: Tensor) -> Tensor:
        """From B x 3 x H x W in 0..255 to the encoder's maps, B x C x H/stride x W/stride."""
        return self.encoder(images).to(compute_type(images.device))

    def from_cache(self, maps: Tensor) -> Tensor:
        """Cached maps are in float16, and may hold earlier blocks than this network reads."""
        return maps[:, -sum(self.encoder.widths) :].to(compute_type(maps.device))

    def logits(self, features: Tensor, role: str, size: torch.Size | None = None) -> Tensor:
        """From the neck's features to B x classes x `size`, in float32."""
        logits = self.head(role)(features).float().contiguous()
        return logits if size in (None, logits.shape[-2:]) else F.interpolate(logits, size, mode="bilinear")

    def place(self, device: torch.device) -> "Network":
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
