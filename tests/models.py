"""Model files with the default's backbone and random weights. They need no pipeline."""

from torch import nn

from c2a.config.sections import Model, Predict
from c2a.models.file import Description, save_model
from c2a.models.network import Network


def randomised(network):
    for weights in network.parameters():
        nn.init.normal_(weights, std=0.5 if weights.ndim == 1 else 0.05)
    return network.eval()


def write_model(path, **described):
    classes, settings = {"target": list("abcdef")}, Model(short_side=(56, 70))
    description = Description(
        model=settings,
        precision="auto",
        predict=Predict(),
        classes=classes,
        colours=["#000000"] * 6,
        labelled=[],
        labelled_side=64,
        patch_voting=True,
    )
    network = Network(settings, classes, load=False, detail=bool(described.get("detail_scale")))
    randomised(network.encoder)
    save_model(path, network, description.model_copy(update=described))
    return path
