"""The stages and what each reads. dvc.yaml is generated from this table."""

from typing import NamedTuple

import yaml


class Stage(NamedTuple):
    module: str
    reads: tuple[str, ...]


STAGES = {
    "prepare": Stage("prepare", ()),
    "embed": Stage("embed", ()),
    "pretrain": Stage("train", ("embed",)),
    "features": Stage("features", ("embed", "pretrain")),
    "centres": Stage("centres", ("features",)),
    "train": Stage("train", ("embed", "pretrain", "centres")),
    "evaluate": Stage("evaluate", ("embed", "train")),
    "report": Stage("report", ("pretrain", "train", "evaluate")),
}
# Packs stay local, so that `dvc push` never uploads a dataset that the user did not add.
VERSIONED = [name for name in STAGES if name != "prepare"]


def dvc_yaml(code: tuple[str, ...] = ()) -> str:
    """`code` is the package's folder in a project that holds it."""
    stages: dict[str, dict] = {
        name: {
            "cmd": f"snakemake results_{name}",
            "deps": [*code, "data", *(f"results/{parent}" for parent in STAGES[name].reads)],
            "params": [{"params.yaml": None}],
            "outs": [{f"results/{name}": {"persist": True}}],
        }
        for name in VERSIONED
    }
    stages["report"]["outs"].append({"results/report.html": {"persist": True}})
    stages["report"]["metrics"] = [{"results/metrics.json": {"cache": False, "persist": True}}]
    plots = [
        {f"results/report/plots/{name}.csv": {"template": "profiles/curves.json", "x": "step", "y": "value"}}
        for name in ("losses", "clusters")
    ]
    text = yaml.safe_dump({"stages": stages, "plots": plots}, sort_keys=False)
    return f"# Generated from the stage table. Settings belong in params.yaml.\n{text}"
