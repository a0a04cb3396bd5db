"""The examples of docs/extending.md, as they stand there, and the hash of a job's code."""

import re
import shutil
from pathlib import Path

import pytest
import yaml

from c2a.config.params import merge
from c2a.source import PACKAGE, code_files
from tests.projects import PARAMS, Project, command, contents, declaration, jobs_in, write_scenes
from tests.settings import VIT

HOW_TO = (PACKAGE.parent / "docs/extending.md").read_text()
EXAMPLES = dict(re.findall(r"```\w+\n# (.+)\n((?:.*\n)+?)```", HOW_TO))


@pytest.fixture
def mine(here):
    write_scenes(here / "data")
    Path("data/rooms").rename("data/mine")
    for name in ("entropy_min.py", "small_vit.py"):
        Path(name).write_text(EXAMPLES[name])
    own = {"datasets": {"mine": declaration("rooms") | {"root": "data/mine"}}, "model": VIT}
    return Project(here, PARAMS | own | yaml.safe_load(EXAMPLES["in params.yaml"]))


def test_the_method_and_the_rule_of_the_how_to(mine, tmp_path_factory):
    with open("Snakefile", "a") as file:
        file.write(EXAMPLES["in Snakefile"])
    assert jobs_in(mine.command("snakemake", "--cores=1", "all", "predictions"))["train"] == 2
    assert len(contents("predictions/masks")) == 8 and "entropy_min, weight = 0.1" in mine.report
    assert len(set(contents(".", "results/train/*/*/model.safetensors").values())) == 2
    assert "entropy" in mine.model.with_name("losses.csv").read_text().splitlines()[0]
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    command("c2a", "predict", mine.model, mine.root / "data/mine/images", "--out", ".", cwd=elsewhere)
    assert contents(elsewhere / "masks") == contents("predictions/masks")
    Path("entropy_min.py").write_text(EXAMPLES["entropy_min.py"].replace("* penalty", "* penalty * 2"))
    assert mine.command("c2a", "status").count("will run train, evaluate: entropy_min.py changed\n") == 2


def test_the_backbone_of_the_how_to_travels_with_its_plugin(mine, tmp_path_factory):
    mine.params = merge(mine.params, yaml.safe_load(EXAMPLES["in params.yaml, for the backbone"]))
    assert mine.set(grid={"method": "target_only", "shots": 1}).snakemake()["embed"] == 1
    assert "mIoU" in mine.command("c2a", "evaluate", mine.model, "mine")
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    predict = ("c2a", "predict", mine.model, mine.root / "data/mine/images/val", "--out", ".")
    assert "--plugin" in command(*predict, cwd=elsewhere, ok=False)
    command(*predict, "--plugin", shutil.copy("small_vit.py", elsewhere), cwd=elsewhere)
    assert len(contents(elsewhere / "masks")) == 2


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("absent.py", None, "absent.py is not a Python file"),
        ("faulty.py", "\nwieght\n", "faulty.py, line 2: NameError"),
        ("json.py", "", "Python has another module named json. Rename json.py"),
    ],
)
def test_a_faulty_plugin_is_named(mine, name, text, message):
    if text is not None:
        Path(name).write_text(text)
    assert message in mine.set(plugins=name).command("c2a", "status", ok=False)


def test_the_code_hash_follows_every_kind_of_import(here):
    files = {
        "plugin.py": "def late():\n    import tools.a\n",
        "tools/__init__.py": "from . import b\n",
        "tools/a.py": "from .inner.c import value\n",
        "tools/b.py": 'def one(): """A docstring."""; return 1\n',
        "tools/inner/__init__.py": "",
        "tools/inner/c.py": "from ..d import *\n",
        "tools/d.py": "value = '#1'\n",
    }
    for name, text in (files | {"tools/unused.py": ""}).items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    before = code_files((), ("plugin.py",))
    assert before.keys() == files.keys()
    for name, text in files.items():
        Path(name).write_text(f'"""A docstring."""\n\n# A comment.\n{text.replace("1", "2")}')
    after = code_files((), ("plugin.py",))
    assert {name for name in files if after[name] != before[name]} == {"tools/b.py", "tools/d.py"}
