"""The model file: safetensors weights, with a JSON description of how to use them."""

from functools import partial
from pathlib import Path

import torch
from pydantic import AliasChoices, BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from c2a.config.sections import Model, Precision, Predict
from c2a.errors import UserError
from c2a.models.migrations import from_format_1
from c2a.models.network import Network

MODEL_FILE = "model.safetensors"
ARTIFACTS_FILE = "method.safetensors"
FORMAT = 2


class Versioned(BaseModel):
    format: int = FORMAT


class Description(Versioned):
    model: Model
    precision: Precision
    predict: Predict
    classes: dict[str, list[str]]  # by role; predictions are the target's
    colours: list[str]
    labelled: list[str]  # content hashes of the shots
    # The shots' largest short side, in their files' pixels. Format 1 has it under the second name.
    labelled_side: int | None = Field(validation_alias=AliasChoices("labelled_side", "largest_side"))
    bands: tuple[int, int, int] | None = None
    range: tuple[float, float] | None = None
    # What was chosen from the labels.
    detail_scale: float | None = None  # None for a network without the detail branch
    thin_classes: list[int] = []
    patch_voting: bool = False
    background: int | None = None

    @property
    def largest_side(self) -> int | None:
        """Images much larger than this are predicted at the labelled images' pixel scale."""
        return self.labelled_side if self.predict.keep_scale else None


def save_tensors(path: Path, tensors: dict[str, torch.Tensor], notes: dict[str, str] | None = None) -> None:
    """Not with `save_file`, whose files only their owner can read."""
    path.write_bytes(save({name: each.cpu().contiguous() for name, each in tensors.items()}, notes))


def save_model(path: Path, network: Network, description: Description) -> None:
    save_tensors(path, network.state_dict(), {"c2a": description.model_dump_json()})


def read_description(path: Path) -> Description:
    if not path.is_file():
        raise UserError(f"{path} is not a file. results/metrics.json lists each run's model.")
    try:
        with safe_open(path, "pt") as file:
            text = (file.metadata() or {}).get("c2a", "")
        if (version := Versioned.model_validate_json(text).format) > FORMAT:
            raise UserError(
                f"{path} has model format {version}, and this c2a reads up to {FORMAT}. Upgrade c2a."
            )
        return Description.model_validate_json(text)
    except SafetensorError:
        raise UserError(f"{path} is cut short or is not a model. Copy it again, or run `dvc pull`.") from None
    except ValidationError:
        raise UserError(f"{path} is not a c2a model. results/metrics.json lists each run's model.") from None


def load_model(path: Path) -> tuple[Network, Description]:
    description = read_description(path)
    build = partial(Network, description.model, description.classes, False, bool(description.detail_scale))
    with torch.device("meta"):  # spares drawing random weights only to replace them
        network = build()
    if not network.state_dict().keys() >= dict(network.named_buffers()).keys():  # some are not in the file
        network = build()
    weights = load_file(path)
    if description.format == 1:
        weights = from_format_1(weights, network)
    try:
        network.load_state_dict(weights, assign=True)
    except RuntimeError:
        raise UserError(f"{path} does not hold the weights that it describes. Copy it again.") from None
    return network.eval(), description
