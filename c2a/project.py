"""Makes a project folder."""

import os
from pathlib import Path
from typing import Any

import yaml

from c2a.config.schema import FILE as SCHEMA_FILE
from c2a.config.schema import schema_text
from c2a.errors import UserError, likely_fix
from c2a.pipeline.versioning import (
    DVC_FILES,
    DVC_STAGES,
    append_ignored,
    dvc_document,
    dvc_yaml,
    ignoring,
    own_stages,
)
from c2a.source import WORKFLOW

SNAKEFILE = """\
from c2a.source import WORKFLOW

workflow.include(WORKFLOW / "rules/all.smk", overwrite_default_target=True)
"""
FILES = {
    "Snakefile": SNAKEFILE,
    ".dvc/config": "[core]\n    analytics = false\n    check_update = false\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
    ".dvcignore": "__pycache__\n.DS_Store\n",
}
IGNORED = [
    "/.c2a/",
    "/.snakemake/",
    "/dvc_plots/",
    *(f"/results/{name}" for name in (*DVC_STAGES, "check", "report.html")),
]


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


def dvc_file(folder: Path) -> Path:
    """A dvc.yaml of the user's own is left alone, as its stages may have the names of c2a's."""
    usual, other = DVC_FILES
    return other if (folder / usual).exists() and not own_stages(folder / usual) else usual


def renew_stages(folder: Path, file: Path) -> bool:
    """Bring the stages of version 0.1 up to date, and keep any that the user added."""
    from dvc.utils.serialize import modify_yaml  # it keeps comments

    own = own_stages(folder / file)
    if not own or "plan" in own:
        return False
    with modify_yaml(folder / file) as document:
        if "plan" in document["stages"]:
            raise UserError(f"{folder / file} has a stage `plan`, and c2a needs that name. Rename yours.")
        for name, stage in dvc_document(file)["stages"].items():
            if name in own or name == "plan":
                document["stages"][name] = stage
    return True


def create_project(folder: Path, params: bytes, data: Path | None = None) -> list[str]:
    """What was done, in sentences. `data` is a dataset that params.yaml declares."""
    stages = dvc_file(folder)
    files = {
        "params.yaml": params,
        str(stages): dvc_yaml(stages).encode(),
        SCHEMA_FILE: schema_text().encode(),
    }
    files |= {name: text.encode() for name, text in FILES.items()}
    for path in sorted((WORKFLOW / "profiles").rglob("*.*")):
        files[str(path.relative_to(WORKFLOW))] = path.read_bytes()
    updated = [str(stages)] if renew_stages(folder, stages) else []
    kept = [name for name in files if (folder / name).exists() and name not in updated]
    written = [name for name in files if name not in kept + updated]
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for name in written:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(files[name])
    inside = os.path.relpath(data or folder, folder)
    datasets = ["data", *([] if inside.split(os.sep)[0] in (".", "..", "data") else [inside])]
    had_ignores = (folder / ".gitignore").exists()
    if append_ignored(
        folder / ".gitignore", [*IGNORED, *(line for each in datasets for line in ignoring(each))]
    ):
        (updated if had_ignores else written).append(".gitignore")
    done = (("Wrote", written), ("Updated", updated), ("Kept the existing", kept))
    notes = [f"{verb} {', '.join(names)}." for verb, names in done if names]
    if stages != DVC_FILES[0]:
        notes.append(f"Your dvc.yaml is untouched. `dvc repro {stages}` runs c2a's stages.")
    if b"c2a" not in (folder / "Snakefile").read_bytes():
        notes.append(f"Add these lines to your Snakefile:\n{SNAKEFILE}")
    return notes
