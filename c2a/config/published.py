"""The papers' scores, for runs whose datasets and settings are those of the papers' presets."""

from functools import cache
from typing import Any

import yaml

from c2a.config.datasets import DOWNLOADS, Dataset
from c2a.config.params import merge, nested, validate
from c2a.config.phases import reference
from c2a.config.run import Run, Settings
from c2a.config.yaml_file import read_yaml
from c2a.hashing import digest
from c2a.source import WORKFLOW

ALWAYS_READ = {"model", "batch", "augment", "optimiser", "predict", "method", "pick", "split"}


def protocol(run: Run, datasets: dict[str, Dataset]) -> str:
    """All that decides a run but its seed, its precision and where its files lie."""

    def dataset(name: str | None) -> Any:
        return name and datasets[name].model_dump(mode="json", exclude={"root"})

    streams = {role for phase in run.phases for role in phase.streams}
    settings = run.model_dump(mode="json", include=ALWAYS_READ)
    settings["model"].pop("weights")
    return digest(
        [
            settings,
            [
                vars(phase)
                | {
                    "objective": reference(phase.objective),
                    "settings": phase.settings.model_dump(mode="json"),
                }
                for phase in run.phases
            ],
            [dataset(getattr(run, role)) for role in ("source", "bridge") if role in streams],
            dataset(run.target),
            "labelled" in streams and [run.shots, run.shots_per_group],
            any(phase.needs_centres for phase in run.phases) and run.centres.model_dump(),
        ]
    )


@cache
def known_protocols() -> dict[str, dict[str, Any]]:
    known: dict[str, dict[str, Any]] = {}
    for preset, entries in yaml.safe_load((WORKFLOW / "published.yaml").read_text("utf-8")).items():
        params = read_yaml(WORKFLOW / f"presets/{preset}.yaml")
        datasets = {name: Dataset(**each) for name, each in params["datasets"].items()}
        for entry in entries:
            given = {key: params[key] for key in Settings.model_fields if key in params}
            for axis, value in entry["run"].items():
                given = merge(given, nested(axis, value))
            known[protocol(validate(Run, given), datasets)] = entry["scores"]
    return known


def published_scores(run: Run, datasets: dict[str, Dataset]) -> dict[str, Any]:
    if datasets[run.target].format not in DOWNLOADS:
        return {}
    scores = dict(known_protocols().get(protocol(run, datasets), {}))
    by_format = scores.pop("test", {})
    tests = {name: by_format.get(datasets[name].format) for name in run.test}
    return scores | ({"test": tests} if any(tests.values()) else {})
