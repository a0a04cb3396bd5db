"""The lines with which `snakemake` ends."""

import json
from pathlib import Path
from typing import Any

MOST_RUNS = 8


def headline(run: dict[str, Any]) -> str:
    if "miou" not in run:
        return f"no score, as {run['no_score']}"
    absent = f" (no scored image shows {', '.join(run['unscored'])})" if "unscored" in run else ""
    return f"mIoU {run['miou']:.1f}{absent}"


def summary(results: Path) -> str:
    """Every run's score and model, or in a large project each experiment's best."""
    metrics = json.loads((results / "metrics.json").read_text("utf-8"))
    is_large, lines = sum(map(len, metrics.values())) > MOST_RUNS, []
    for experiment, runs in metrics.items():
        best = max(runs, key=lambda name: runs[name].get("miou", -1))
        for name in [best] if is_large else runs:
            rank = f", the best of {len(runs)} runs" if is_large and len(runs) > 1 else ""
            rank += " (outdated)" if runs[name].get("outdated") else ""
            lines += [f"{experiment}/{name}: {headline(runs[name])}{rank}", f"  {runs[name]['model']}"]
            tests = runs[name].get("test", {})
            lines += [f"  on {dataset}: {headline(scores)}" for dataset, scores in tests.items()]
    return "\n".join([*lines, f"The report is {results / 'report.html'}."])
