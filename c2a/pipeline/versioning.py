"""DVC's view of the project: a stage for each folder of results/, and one `dvc commit` after a run."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from c2a.errors import UserError
from c2a.hashing import Hashes, digest
from c2a.job import PARAMS, RESULTS, STATE
from c2a.stages.specs import STAGES, VERSIONED

RECORDED = STATE / "recorded"
# The second is for a repository whose dvc.yaml was there before c2a.
DVC_FILES = (Path("dvc.yaml"), Path("workflow/dvc.yaml"))
DVC_STAGES = ["plan", *VERSIONED]


def versioned_parents(name: str) -> Iterator[str]:
    """Packs are passed through to what they are made from."""
    for maker in {each for makers in STAGES[name].inputs.makers().values() for each in makers}:
        yield from [maker] if STAGES[maker].is_versioned else versioned_parents(maker)


def dvc_document(file: Path = DVC_FILES[0]) -> dict[str, Any]:
    home = "../" * (len(file.parts) - 1)
    stages: dict[str, dict[str, Any]] = {}
    for name in DVC_STAGES:
        stages[name] = {"cmd": f"snakemake results_{name}"} | ({"wdir": ".."} if home else {})
        if name == "plan":  # datasets can lie anywhere, and only the planner knows whether they have changed
            stages[name]["always_changed"] = True
        else:
            parents = [
                each for each in VERSIONED[: VERSIONED.index(name)] if each in set(versioned_parents(name))
            ]
            stages[name]["deps"] = [f"results/{parent}" for parent in ("plan", *parents)]
        stages[name] |= {"params": [{"params.yaml": None}], "outs": [{f"results/{name}": {"persist": True}}]}
    stages["report"]["outs"].append({"results/report.html": {"persist": True}})
    stages["report"]["metrics"] = [{"results/metrics.json": {"cache": False, "persist": True}}]
    plots = [
        {
            f"{home}results/report/plots/{name}.csv": {
                "template": "profiles/curves.json",
                "x": "step",
                "y": "value",
            }
        }
        for name in ("losses", "clusters")
    ]
    return {"stages": stages, "plots": plots}


def dvc_yaml(file: Path = DVC_FILES[0]) -> str:
    text = yaml.safe_dump(dvc_document(file), sort_keys=False)
    return f"# Generated from the stage table. Settings belong in params.yaml.\n{text}"


def read_dvc_file(file: Path) -> dict[str, Any]:
    try:
        return (yaml.safe_load(file.read_bytes()) or {}) if file.is_file() else {}
    except yaml.YAMLError:
        raise UserError(f"{file} is not valid YAML. `dvc status` says where. Correct it.") from None


def own_stages(file: Path) -> dict[str, dict[str, Any]]:
    """`dvc commit --force` would mark anyone's stage as current, so c2a's are told by their command."""
    stages = read_dvc_file(file).get("stages") or {}
    commands = [f"results_{name}" for name in DVC_STAGES]
    return {
        name: stage
        for name, stage in stages.items()
        if "snakemake" in (words := str(stage.get("cmd")).split()) and set(commands) & set(words)
    }


def in_git() -> bool:
    """Git answers 1 only inside a repository that does not ignore the project."""
    ask = ["git", "check-ignore", "-q", "dvc.yaml"]
    return bool(shutil.which("git")) and subprocess.run(ask, capture_output=True).returncode == 1


def dvc_is_usable() -> bool:
    config = Path(".dvc/config")
    return config.is_file() and ("no_scm" in config.read_text() or in_git())


def cached_file(md5: str) -> Path | None:
    if not dvc_is_usable():
        return None
    from dvc.repo import Repo  # slow to import, and seldom needed

    with Repo(".") as repository:
        return Path(repository.cache.local.oid_to_path(md5))


def data_pointers(roots: list[Path]) -> list[Path]:
    """The files by which `dvc add` tracks these datasets, a part of one, or a folder above one."""
    found = set()
    for root in (Path(os.path.relpath(each)) for each in roots):
        if root.parts and root.parts[0] != "..":
            found |= {*root.glob("*.dvc"), *(Path(f"{each}.dvc") for each in (root, *root.parents[:-1]))}
    present = (path for path in found if path.is_file() and path.with_suffix("").exists())
    return sorted(path for path in present if not read_dvc_file(path).get("deps"))  # an import has them


def commit(roots: list[Path], hashes: Hashes) -> None:
    """Record the results, and the state of the added datasets that they came from."""
    file = next((each for each in DVC_FILES if own_stages(each)), None)
    if not (file and dvc_is_usable()):
        return
    stages, pointers = own_stages(file), data_pointers(roots)
    others = {
        each for stage in stages.values() for each in stage.get("deps", []) if not each.startswith("results/")
    }
    if "plan" not in stages:
        print(
            f"{file} is from version 0.1, so DVC misses some changes. `c2a init .` renews it.",
            file=sys.stderr,
        )
        Path("data").mkdir(exist_ok=True)
    files = [file, file.with_suffix(".lock"), PARAMS, *pointers]
    folders = [*(RESULTS / name for name in DVC_STAGES), Path(".dvc/cache"), *map(Path, sorted(others))]
    if RECORDED.exists() and RECORDED.read_text() == recorded_state(files, folders, hashes):
        return
    targets = [*map(str, pointers), *(f"{file}:{name}" for name in stages)]
    command = [sys.executable, "-m", "dvc", "commit", "--force", "--no-relink", *targets]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"results/ is complete, but DVC could not record it:\n{done.stderr.strip()}")
    RECORDED.write_text(recorded_state(files, folders, hashes))


def recorded_state(files: list[Path], folders: list[Path], hashes: Hashes) -> str:
    """It changes whenever DVC would have something new to record. Asking DVC itself takes seconds."""
    sizes_and_times = [
        (parent, name, (stat := os.lstat(f"{parent}/{name}")).st_size, stat.st_mtime_ns)
        for folder in folders
        for parent, _, names in os.walk(folder)
        for name in names
        if not name.endswith(".pyc")
    ]
    return digest([hashes.of(str(path) for path in files if path.is_file()), sizes_and_times])


def ignore_datasets(folders: list[Path]) -> None:
    """Keep `git add -A` from a dataset in the project that the user has given to neither git nor DVC."""
    inside = {os.path.relpath(each) for each in folders if not each.is_symlink()}
    for folder in sorted(each for each in inside if each.split(os.sep)[0] not in (".", "..")):
        ask = ["git", "--literal-pathspecs", "ls-files", "-z", "--exclude-standard"]
        untracked, tracked = (
            [
                name
                for name in subprocess.run([*ask, kind, "--", folder], capture_output=True).stdout.split(
                    b"\0"
                )
                if name and not name.endswith((b".dvc", b".gitignore"))
            ]
            for kind in ("--others", "--cached")
        )
        if untracked and not tracked:
            append_ignored(Path(".gitignore"), ignoring(folder))
            print(f"{folder} is now in .gitignore. To share it, run `dvc add` on it.", file=sys.stderr)


def ignoring(folder: str) -> list[str]:
    """Lines that keep git from a folder's files, but not from what `dvc add` writes there."""
    name = "".join(f"\\{each}" if each in "\\*?[ " else each for each in folder)
    if Path(folder).is_file():
        return [f"/{name}"]
    return [f"/{name}/**", f"!/{name}/**/", f"!/{name}/**/*.dvc", f"!/{name}/**/.gitignore"]


def append_ignored(file: Path, lines: list[str]) -> bool:
    """Whether any line was missing."""
    text = file.read_bytes() if file.exists() else b""
    missing = [line for line in map(os.fsencode, lines) if line not in text.splitlines()]
    if missing:
        file.write_bytes(text + b"\n" * (text[-1:] not in (b"", b"\n")) + b"\n".join([*missing, b""]))
    return bool(missing)
