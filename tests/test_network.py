"""What every pairing of an encoder and a head must do."""

import pytest
import torch

from c2a.config.sections import Model
from c2a.models.network import Network
from tests.settings import RESNET, VIT

CLASSES = {"source": list("abcd"), "target": list("xyz")}


@pytest.mark.parametrize("head", ["mixer", "linear", "deeplab", "dpt"])
@pytest.mark.parametrize("model", [RESNET, VIT], ids=["resnet", "vit"])
def test_each_head_gives_logits_of_any_size_and_trains_what_is_not_frozen(model, head):
    network, images = Network(Model(**model | {"head": head}), CLASSES), torch.rand(2, 3, 49, 67) * 255
    features = network.neck(network.encode(images))
    logits = {role: network.logits(features, role, images.shape[-2:]) for role in CLASSES}
    assert [each.shape for each in logits.values()] == [(2, 4, 49, 67), (2, 3, 49, 67)]
    sum(each.square().mean() for each in logits.values()).backward()
    assert all(each.grad is not None for each in network.heads.parameters())
    assert any(each.grad is not None for each in network.encoder.parameters()) != model["frozen"]
    norms = [each for each in network.encoder.modules() if isinstance(each, torch.nn.BatchNorm2d)]
    assert not any(each.training or each.weight.requires_grad for each in norms)


def test_a_later_phase_keeps_the_head_that_has_its_classes():
    earlier = Network(Model(**RESNET), {"source": CLASSES["target"]})
    shared, other = (
        Network(Model(**RESNET), {"source": CLASSES["target"], "target": names})
        for names in (CLASSES["target"], list("pqr"))
    )
    assert list(shared.heads) == ["target"] and list(other.heads) == ["target", "source"]
    for network in (shared, other):
        network.start_from(earlier)
        torch.testing.assert_close(network.encoder.state_dict(), earlier.encoder.state_dict())
        torch.testing.assert_close(network.head("source").state_dict(), earlier.head("source").state_dict())
    assert not torch.equal(other.head("target").branches[0].weight, earlier.head("source").branches[0].weight)
