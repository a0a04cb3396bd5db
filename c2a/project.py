"""Makes a project folder."""

import os
from pathlib import Path
from typing import Any

import yaml

from c2a.config.schema import FILE as SCHEMA_FILE
from c2a.config.schema import schema_text
from c2a.errors import UserError, likely_fix
from c2a.pipeline.table import dvc_yaml
from c2a.source import WORKFLOW

SNAKEFILE = """\
from c2a.source import WORKFLOW

workflow.include(WORKFLOW / "rules/all.smk", overwrite_default_target=True)
"""
FILES = {
    "Snakefile": SNAKEFILE,
    ".gitignore": "/.c2a/\n/.snakemake/\n/data/demo/\n/dvc_plots/\n/results/*\n!/results/metrics.json\n",
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvcignore": "__pycache__\n.DS_Store\n",
}


def preset_file(name: str) -> Path:
    presets = {path.stem: path for path in (WORKFLOW / "presets").glob("*.yaml")}
    if name in presets:
        return presets[name]
    if Path(name).is_file():
        return Path(name)
    raise UserError(f"'{name}' is neither a preset nor a file. {likely_fix(name, presets)}")


def params_for(declared: dict[str, Any], folder: Path) -> str:
    """The default preset with this dataset. Its root is relative where it lies in the project."""
    root, home = Path(os.path.abspath(declared["root"])), os.path.abspath(folder)
    declared = declared | {"root": str(root.relative_to(home) if root.is_relative_to(home) else root)}
    datasets = yaml.safe_dump({"datasets": {"mine": declared}}, sort_keys=False, allow_unicode=True)
    preset = preset_file("default").read_text("utf-8")
    return preset[: preset.index("\n") + 1] + datasets + preset[preset.index("experiments:") :]


def create_project(folder: Path, params: bytes) -> tuple[list[str], list[str]]:
    """The files that were written, and those that were there already and are left as they are."""
    files = {"params.yaml": params, "dvc.yaml": dvc_yaml().encode(), SCHEMA_FILE: schema_text().encode()}
    files |= {name: text.encode() for name, text in FILES.items()}
    for path in sorted((WORKFLOW / "profiles").rglob("*.*")):
        files[str(path.relative_to(WORKFLOW))] = path.read_bytes()
    kept = [name for name in files if (folder / name).exists()]
    written = [name for name in files if name not in kept]
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for name in written:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(files[name])
    return written, kept
