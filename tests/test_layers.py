"""Layers that are written for speed, against the plain ones."""

import pytest
import timm
import torch
import torch.nn.functional as F
from safetensors.torch import save_file

from c2a.config.sections import Encoding
from c2a.models.encoders import build_encoder
from c2a.models.folding import ByProducts, settle
from c2a.models.heads import Dilated


def assert_same_values_and_gradients(found, wanted, inputs):
    direction = torch.randn_like(wanted)
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(each, inputs, direction) for each in (found, wanted)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("size", [(1, 1), (5, 9), (31, 26)])
def test_the_dilated_head_is_the_sum_of_its_convolutions(size):
    head, maps = Dilated(7, 3), torch.randn(2, 7, *size, requires_grad=True)
    wanted = sum(branch(maps) for branch in head.branches)
    assert_same_values_and_gradients(head(maps), wanted, [maps, *head.parameters()])


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    ("kernel", "padding", "dilation"),
    [((1, 1), (0, 0), (1, 1)), ((3, 3), (4, 4), (4, 4)), ((3, 2), (0, 3), (1, 2))],
)
def test_gradients_by_products_are_the_convolutions(layout, kernel, padding, dilation):
    maps, weight = (
        torch.randn(shape).to(memory_format=layout).requires_grad_()
        for shape in [(2, 5, 6, 9), (4, 5, *kernel)]
    )
    shift, geometry = torch.randn(4), ((1, 1), padding, dilation, 1)
    found, wanted = ByProducts.apply(maps, weight, shift, geometry), F.conv2d(maps, weight, shift, *geometry)
    assert_same_values_and_gradients(found, wanted, [maps, weight])


@pytest.mark.parametrize("backbone", ["test_resnet", "resnet18", "resnet26d"])
def test_folding_batch_norm_changes_no_feature(backbone, tmp_path):
    plain = timm.create_model(backbone, output_stride=8).eval()
    for norm in (each for each in plain.modules() if isinstance(each, torch.nn.BatchNorm2d)):
        for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            values.data.uniform_(0.2, 1)
    save_file(plain.state_dict(), path := tmp_path / "weights.safetensors")
    encoder, images = (
        build_encoder(Encoding(backbone=backbone, weights=str(path)), False),
        torch.rand(1, 3, 33, 41) * 255,
    )
    wanted = plain.forward_features((images - encoder.mean) / encoder.deviation)
    torch.testing.assert_close(encoder(images), wanted, atol=1e-4 * wanted.max().item(), rtol=0)
    settle(encoder, torch.float32)
    torch.testing.assert_close(encoder(images), wanted, atol=1e-4 * wanted.max().item(), rtol=0)
