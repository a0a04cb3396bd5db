"""params.yaml as editors save it and as people mistype it, and the stated limits."""

import json
import resource
import struct
import zlib
from pathlib import Path

import jsonschema
import pytest
import yaml

from c2a.config.params import read_params
from c2a.config.schema import schema_text
from c2a.errors import UserError
from c2a.source import PACKAGE, WORKFLOW
from tests.projects import command

CLEAN = """\
datasets:
  mine:
    root: data
    train: {images: images, masks: masks}
    classes:
      "no": 0
      leaf: "#00FF00"
optimiser: {head_lr: 0.001}
experiments:
  mine:
    target: mine
    grid: {seed: [0]}
"""


def read(text):
    Path("params.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_params(Path("params.yaml"))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("0.001", "1e-3"),
        CLEAN.replace('"no"', "no"),
        CLEAN.replace("#00FF00", "#00ff00"),
        CLEAN.replace("[0]", "0"),
        f"---\n{CLEAN}train:\n",
    ],
)
def test_a_variant_means_what_the_clean_file_does(here, text):
    assert read(text) == read(CLEAN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"#00FF00"', "#00FF00", r"classes\.leaf: no value\. A bare # starts a comment"),
        ("leaf:", '"no":', "line 7: the key 'no' is repeated"),
        ("    root", "\troot", "line 3.*Indent with spaces"),
        ("root: data", "root:\xa0data", "no-break spaces"),
        ("optimiser", "optimizer", "optimizer: unknown key. Did you mean 'optimiser'"),
        ("0.001", "fast", r"optimiser\.head_lr: must be a valid number"),
        ("0.001", "-1", r"optimiser\.head_lr: must be greater than 0"),
        ("seed: [0]", "method: c2b", "no method 'c2b'. Did you mean 'c2a'"),
        ("seed: [0]", "method: joint", "needs a source"),
        ("seed: [0]", "centres.cluster: [5]", r"centres\.cluster: unknown key\. Did you mean 'clusters'"),
        ("seed: [0]", "model.backbone: resnet18.a1_1nk", r"Did you mean 'resnet18\.a1_in1k'"),
        ("seed: [0]", "train.processes: 3", "multiple of train.processes"),
        ("target: mine", "target: mien", r"experiments\.mine\.target: no dataset is named 'mien'"),
        ('"#00FF00"', "0", "the value 0 is in 'no' and 'leaf'"),
        ("root: data", "root: data\n    uncovered: void", "the format folder does not read `uncovered`"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(here, old, new, message):
    with pytest.raises(UserError, match=message):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize(
    "path",
    [*WORKFLOW.glob("presets/*.yaml"), *PACKAGE.parent.glob("benchmarks/*.yaml")],
    ids=lambda path: path.name,
)
def test_shipped_settings_are_valid_and_fit_the_schema(path):
    assert read_params(path).points
    jsonschema.validate(yaml.safe_load(path.read_text()), json.loads(schema_text()))


def test_the_schema_knows_wrong_keys_and_is_committed():
    with pytest.raises(jsonschema.ValidationError, match="optimizer"):
        jsonschema.validate(
            yaml.safe_load(CLEAN.replace("optimiser", "optimizer")), json.loads(schema_text())
        )
    assert json.loads((PACKAGE.parent / "params.schema.json").read_text()) == json.loads(schema_text())


def capped(*words):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    return command(*words, ok=False, preexec_fn=cap)


def test_an_image_past_the_limit_is_refused_unread(project):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 60_000, 60_000, 8, 2, 0, 0, 0))
    Path("data/rooms/images/train/huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b""))
    assert "huge.png is 60000x60000. The limits are 250 megapixels" in capped("c2a", "check")


def test_a_grid_or_classes_past_the_limits_are_refused(project):
    project.set(
        grid={"seed": list(range(1000)), "shots": list(range(1, 1001)), "batch": list(range(1, 1001))}
    )
    assert "1000000000 runs. Shorten them to 5000" in capped("snakemake")
    project.set(datasets__rooms__classes={f"class {number}": number + 9 for number in range(251)})
    assert "datasets.rooms.classes" in (said := capped("c2a", "check")) and "250" in said


def test_init_overwrites_nothing(here):
    Path("params.yaml").write_text("mine")
    assert "Kept the existing params.yaml" in command("c2a", "init", ".")
    assert Path("params.yaml").read_text() == "mine" and Path("Snakefile").exists()
