"""The default encoder's quick forms, against timm and against plain arithmetic."""

import sys

import numpy as np
import pytest
import timm
import torch
import torch.nn.functional as F
from torch import nn

import c2a
from c2a.config.sections import Model
from c2a.inference.export import export_onnx
from c2a.inference.maps import Mapper
from c2a.models import dinov2
from c2a.models.int8 import Int8Linear
from c2a.models.network import Network
from tests.models import randomised, write_model
from tests.projects import command
from tests.test_inference import room

NAME = Model().backbone
needs_avx2 = pytest.mark.skipif(not torch.cpu._is_avx2_supported(), reason="the 8-bit kernels are for x86")


@pytest.fixture
def shallow(monkeypatch):
    monkeypatch.setitem(dinov2.SIZES, NAME, dinov2.Size(128, 2))
    monkeypatch.setattr("c2a.models.precision.has_bfloat16", lambda _: False)


@pytest.mark.parametrize("name", dinov2.SIZES)
def test_it_has_timms_weights_and_normalisation(name):
    with torch.device("meta"):
        theirs, ours = timm.create_model(name), dinov2.DinoV2(dinov2.SIZES[name])
    shapes = [{key: value.shape for key, value in each.state_dict().items()} for each in (theirs, ours)]
    assert shapes[0] == shapes[1] and ours.pretrained_cfg.items() <= theirs.pretrained_cfg.items()
    assert theirs.blocks[0].attn.head_dim == dinov2.HEAD_WIDTH


@pytest.mark.parametrize("fused", [True, False])
@torch.no_grad()
def test_it_gives_timms_tokens(fused):
    theirs = randomised(timm.create_model(NAME, depth=3, dynamic_img_size=True))
    ours, images = dinov2.DinoV2(dinov2.Size(384, 3)), torch.randn(2, 3, 42, 70)
    ours.load_state_dict(theirs.state_dict())
    for block in ours.blocks:
        block.attn.fused_attn = fused
    wanted = theirs.forward_intermediates(
        images, [0, 2], norm=True, output_fmt="NLC", intermediates_only=True
    )
    torch.testing.assert_close(ours(images, [0, 2]), wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("detail_scale", [None, 1.0])
def test_predicting_with_it_does_not_import_timm(tmp_path, detail_scale):
    code = "import sys, numpy, c2a; c2a.load(sys.argv[1]).predict(numpy.zeros((60, 60, 3), 'u1'))"
    code += "; print('timm' in sys.modules, 'torch._dynamo' in sys.modules)"
    model = write_model(tmp_path / "m", detail_scale=detail_scale)
    assert command(sys.executable, "-c", code, model).strip() == "False False"


@needs_avx2
@pytest.mark.parametrize("seed", range(5))
@torch.no_grad()
def test_8_bit_products_equal_rounding_by_hand_and_never_saturate(seed):
    torch.manual_seed(seed)
    layer, tokens = nn.Linear(64, 24), torch.randn(2, 9, 64) * torch.rand(2, 9, 1) * 30
    layer.weight[0], layer.weight[1, 2:], layer.weight[2] = 1, 0, 0
    tokens[0, 0], tokens[0, 1] = 3, 5  # a flat token, and one whose levels are all 255 but one
    tokens[0, 1, 7] = 0
    quick, low = Int8Linear(layer), tokens.amin(2, keepdim=True)
    step = (tokens.amax(2, keepdim=True) - low).clamp(min=1e-6) / 255
    rounded = ((tokens - low) / step).round() * step + low
    torch.testing.assert_close(
        quick(tokens),
        F.linear(rounded, quick.weight * quick.scale[:, None], layer.bias),
        atol=2e-3,
        rtol=1e-4,
    )
    assert (quick(tokens) - layer(tokens)).norm() < 0.02 * layer(tokens).norm()


@needs_avx2
def test_only_auto_uses_8_bits_and_never_for_a_trained_encoder_or_format_1(shallow):
    def is_quantised(precision, frozen=True, **options):
        encoder = Network(Model(frozen=frozen), {"target": ["a"]}, load=False).encoder
        return any(
            isinstance(each, Int8Linear) for each in Mapper(encoder, precision, **options).encoder.modules()
        )

    assert is_quantised("auto")
    assert not (
        is_quantised("float32") or is_quantised("auto", False) or is_quantised("auto", as_in_format_1=True)
    )


@needs_avx2
def test_onnx_in_8_bits_agrees_with_predict_in_a_scene(shallow, tmp_path):
    import onnxruntime

    export_onnx(write_model(tmp_path / "m"), tmp_path / "m.onnx")
    session, model = onnxruntime.InferenceSession(tmp_path / "m.onnx"), c2a.load(tmp_path / "m")
    assert b"MatMulInteger" in (tmp_path / "m.onnx").read_bytes()
    for image in (room()[0], room()[0][:57, :77]):
        mask, probabilities = session.run(None, {"image": image})
        assert len(np.unique(mask)) > 1 and (mask == model.predict(image)).mean() > 0.99
        np.testing.assert_allclose(probabilities, model.probabilities(image), atol=2e-3)
