"""What happens on a GPU or a cluster, as far as made-up devices can show it."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode

from c2a.config.recommended import Recommended
from c2a.config.sections import Model, Predict
from c2a.data.label_statistics import LabelStatistics
from c2a.data.streams import MapBatch
from c2a.errors import UserError
from c2a.inference.segmenter import Segmenter
from c2a.methods import self_training
from c2a.methods.base import Context
from c2a.methods.recommended import Objective
from c2a.models.device import find_device, has_kernels
from c2a.models.dinov2 import SIZES, Size
from c2a.models.file import Description
from c2a.models.network import Network
from c2a.models.precision import autocast
from tests.test_methods import SHARED, build

CUDA = torch.device("cuda", 0)
CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"]
CLASSES = {"target": list("xyz")}


@pytest.fixture
def v100(tmp_path, monkeypatch):
    """As nvidia-smi sees it."""
    program = tmp_path / "bin/nvidia-smi"
    program.parent.mkdir()
    program.write_text(
        "#!/bin/sh\necho 'GPU 0: Tesla V100 (UUID: GPU-1)'; echo 'GPU 1: Tesla V100 (UUID: GPU-2)'"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


def test_a_gpu_that_torch_cannot_see_stops_the_job_unless_it_is_hidden(v100, monkeypatch):
    with pytest.raises(UserError, match=r"cannot use the Tesla V100(.|\n)*--torch-backend=auto"):
        find_device()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert find_device().type == "cpu"


def test_a_gpu_without_kernels_gets_the_build_that_has_them(monkeypatch):
    answers = {"is_available": True, "get_device_capability": (7, 0), "get_device_name": "V100"}
    for name, answer in (answers | {"get_arch_list": CUDA_13}).items():
        monkeypatch.setattr(torch.cuda, name, lambda answer=answer: answer)
    with pytest.raises(UserError, match=r"no kernels for the V100(.|\n)*--torch-backend=cu126"):
        find_device()
    assert [has_kernels(each, CUDA_13) for each in ((6, 1), (7, 5), (8, 9), (12, 1), (13, 0))] == [
        0,
        1,
        1,
        1,
        0,
    ]
    assert has_kernels((13, 0), ["sm_90a", "compute_120"]) and has_kernels((9, 4), ["gfx942"])


def test_apples_gpu_is_used(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr("c2a.models.device.visible_gpus", list)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert find_device().type == ("mps" if torch.__version__ >= "2.13" else "cpu")


def test_more_processes_than_gpus_are_refused_before_any_job(project, v100):
    with pytest.raises(UserError, match=r"train\.processes puts 4 processes.*it has 2"):
        project.set(batch=4, train__processes=4).run()
    assert not Path(".c2a/store").exists()


def test_the_slurm_profile_keeps_its_gpus_and_cores(project):
    def asked(*options):
        profile = ["--profile", "profiles/slurm", "--executor", "dryrun"]
        log = project.command("snakemake", "-n", *profile, "--config", "experiment=few", *options)
        train = re.search(r"rule train:(.|\n)*?resources: .*", log)[0]
        return set(re.findall(r"threads: \d+|\w+=[\w:]+", train))

    profile = Path("profiles/slurm/config.yaml")  # only the Slurm plugin knows its own options
    profile.write_text(re.sub(r"(?m)^(executor|slurm-).*", "", profile.read_text()))
    project.set(batch=4, train__processes=4)
    assert asked() >= {"gpu=4", "nodes=1", "threads: 64"}
    project.set(train__nodes=2)
    assert asked("--cores=6") >= {"gpu=0", "gres=gpu:2", "nodes=2", "threads: 6"}


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
def test_float32_turns_tf32_off(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    autocast("float32", CUDA)
    assert not torch.backends.cudnn.allow_tf32


def test_white_stays_white_when_self_training_blurs_it_under_bfloat16(monkeypatch):
    method, batches = build("self_training", SHARED)
    batches["unlabelled"].inputs[:] = 255
    seen, encode = [], method.network.encode
    monkeypatch.setattr(self_training, "DISTORT", self_training.v2.GaussianBlur(7, (0.1, 2.0)))
    monkeypatch.setattr(method.network, "encode", lambda images: seen.append(images[2:]) or encode(images))
    with torch.autocast("cpu", torch.bfloat16):
        for _ in range(8):
            method.losses(batches, 0)
    assert torch.cat(seen).min() == 255


class Waits(TorchDispatchMode):
    """Counts the calls at which the host would wait for a GPU."""

    count = 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result = function(*arguments, **(options or {}))
        if function is torch.ops.aten._to_copy.default and result.device != arguments[0].device:
            self.count += not options.get("non_blocking")
        return result


@pytest.fixture
def fake_gpu(monkeypatch):
    """Its tensors hold no values, so reading one fails, and so does mixing one with a CPU's."""

    def move(module, convert):  # torch's own cannot swap fake weights
        for part in module.modules():
            for tensors in (part._parameters, part._buffers):
                for name, each in tensors.items():
                    tensors[name] = (
                        each if each is None else convert(each.detach()).requires_grad_(each.requires_grad)
                    )
        return module

    monkeypatch.setattr(torch.nn.Module, "_apply", move)
    monkeypatch.setattr("c2a.inference.maps.best_device", lambda: CUDA)
    monkeypatch.setitem(SIZES, Model().backbone, Size(64, 4))
    with FakeTensorMode(allow_non_fake_inputs=True):
        yield


def on_gpu(detail):
    return Network(Model(short_side=(56, 70)), CLASSES, load=False, detail=detail).to(CUDA)


@pytest.mark.parametrize("detail", [False, True])
@pytest.mark.parametrize("size", [(60, 90), (200, 1100)])
def test_prediction_stays_on_the_gpu_and_never_waits_for_it(fake_gpu, detail, size):
    description = Description(
        model=Model(short_side=(56, 70)),
        precision="float32",
        predict=Predict(flip=True),
        classes=CLASSES,
        colours=[],
        labelled=[],
        labelled_side=64,
        detail_scale=1.0 if detail else None,
        patch_voting=not detail,
    )
    segmenter, image = Segmenter(on_gpu(detail).eval(), description), np.zeros((*size, 3), np.uint8)
    with Waits() as waits:
        for maps in segmenter.batch_maps([image, image]):
            bands = list(segmenter.bands(image, False, maps))
    assert {band.device for band in bands} == {CUDA} and torch.cat(bands, 1).shape == (3, *size)
    assert waits.count == 0


@torch.no_grad()
def test_the_recipes_losses_stay_on_the_gpu(fake_gpu, monkeypatch):
    pixels = np.array([70, 25, 5])
    labels = LabelStatistics(pixels, np.ones(3), np.array([0, 0, 1]), True, False)
    context = Context(Recommended(unlabelled_weight=1, crf_weight=0), 10, {"labelled": pixels}, labels=labels)
    network = on_gpu(detail=True)
    monkeypatch.setattr("copy.deepcopy", lambda *_: on_gpu(detail=True))  # fake tensors cannot be copied
    method = Objective(network, context).to(CUDA)
    with CUDA:
        masks = torch.zeros(2, 32, 32, dtype=torch.uint8)
        crop = MapBatch(torch.zeros(2, 128, 16, 16, dtype=torch.float16), masks)
        detailed = MapBatch(crop.inputs, masks, torch.zeros(2, 3, 32, 32), masks, torch.zeros(2, 8, 8, 2))
    with Waits() as waits:
        terms = method.losses({"labelled": detailed, "unlabelled": crop}, 5).segmenter
        method.on_step_end(5)
    assert {"detail", "unlabelled"} < terms.keys() and {each.device for each in terms.values()} == {CUDA}
    assert waits.count == 0
