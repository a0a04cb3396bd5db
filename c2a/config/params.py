"""Reads params.yaml and expands its experiments into validated runs."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from c2a.config.backbones import check_backbone
from c2a.config.base import OneOrMore, Section, UnknownKey
from c2a.config.datasets import Dataset
from c2a.config.methods import all_methods
from c2a.config.run import Run, Settings
from c2a.config.yaml_file import read_yaml
from c2a.errors import UserError, likely_fix
from c2a.plugins import load_plugins

MAX_RUNS = 5000


class Experiment(Section):
    target: str
    source: str | None = None
    bridge: str | None = None
    test: Annotated[list[str], OneOrMore] = Field([])
    grid: dict[str, Annotated[list[Any], OneOrMore, Field(min_length=1)]] = Field({})


class Plugins(BaseModel):
    plugins: Annotated[list[str], OneOrMore] = Field([])


class Params(Settings, Plugins):
    datasets: dict[str, Dataset] = Field(min_length=1)
    experiments: dict[str, Experiment] = Field({})


@dataclass(frozen=True)
class GridPoint:
    """One combination of an experiment's grid."""

    experiment: str
    axes: dict[str, Any]
    run: Run


def validate[Validated: BaseModel](
    kind: type[Validated], given: dict[str, Any], prefix: str = ""
) -> Validated:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        faults = dict.fromkeys(f"params.yaml: {prefix}{describe(fault)}" for fault in error.errors())
        raise UserError("\n".join(faults)) from None


def describe(fault: Any) -> str:
    cause = fault.get("ctx", {}).get("error")
    keys = [key for key in fault["loc"] if isinstance(key, str)]
    where = ".".join([*keys, cause.key] if isinstance(cause, UnknownKey) else keys)
    if cause:
        problem = str(cause)
    elif fault["type"] == "missing":
        problem = "this key is missing. Add it"
    elif fault["type"] in ("model_type", "dict_type"):
        problem = f"expected `key: value` pairs, each with a space after its colon, not {fault['input']!r}"
    else:
        problem = f"{fault['msg'].replace('Input should', 'must')}, not {fault['input']!r:.80}"
    return f"{where}: {problem}" if where else problem


def merge(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for key, value in over.items():
        both_sections = isinstance(value, dict) and isinstance(under.get(key), dict)
        merged[key] = merge(under[key], value) if both_sections else value
    return merged


def nested(dotted: str, value: Any) -> dict[str, Any]:
    first, _, rest = dotted.partition(".")
    return {first: nested(rest, value) if rest else value}


class Project(NamedTuple):
    datasets: dict[str, Dataset]
    points: list[GridPoint]
    plugins: list[str]


def with_plugins(path: Path) -> dict[str, Any]:
    """The file's content, after loading the plugins that give some of its keys their meaning."""
    given = read_yaml(path)
    if given.get("plugins") is None:
        given.pop("plugins", None)
    load_plugins(path.parent / each for each in validate(Plugins, given).plugins)
    return given


def read_datasets(path: Path) -> dict[str, Dataset]:
    return validate(Params, with_plugins(path)).datasets


def read_params(path: Path) -> Project:
    given = with_plugins(path)
    params = validate(Params, given)
    if not params.experiments:
        raise UserError("params.yaml: experiments: add one, as in `experiments: {mine: {target: mine}}`.")
    count = sum(math.prod(map(len, each.grid.values())) for each in params.experiments.values())
    if count > MAX_RUNS:
        raise UserError(f"params.yaml: the grids hold {count} runs. Shorten them to {MAX_RUNS} or fewer.")
    shared = {key: given[key] for key in Settings.model_fields if given.get(key) is not None}
    points = [point for name, each in params.experiments.items() for point in expand(name, each, shared)]
    for point in points:
        check_names(point, params.datasets)
    return Project(params.datasets, points, params.plugins)


def expand(name: str, experiment: Experiment, shared: dict[str, Any]) -> list[GridPoint]:
    points = []
    for values in itertools.product(*experiment.grid.values()):
        given = merge(shared, experiment.model_dump(exclude={"grid"}))
        for axis, value in zip(experiment.grid, values, strict=True):
            given = merge(given, nested(axis, value))
        method = all_methods().model_fields.get(str(given.get("method", Run.model_fields["method"].default)))
        run = validate(
            Run, merge(method.default.defaults if method else {}, given), f"experiments.{name}.grid: "
        )
        varied = [axis for axis, options in experiment.grid.items() if len(options) > 1]
        for stop in run.method_config.stops():
            own = run.method_config.model_copy(update=stop)
            stopped = run.model_copy(update={"methods": run.methods.model_copy(update={run.method: own})})
            dump = stopped.model_dump(mode="json")
            axes = [*varied, *(f"methods.{run.method}.{key}" for key in stop)]
            points.append(GridPoint(name, {axis: look_up(dump, axis) for axis in axes}, stopped))
    return points


def look_up(settings: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        settings = settings[key]
    return settings


def check_names(point: GridPoint, datasets: dict[str, Dataset]) -> None:
    run = point.run
    used = [("target", run.target), ("source", run.source), ("bridge", run.bridge)]
    for key, name in used + [("test", name) for name in run.test]:
        if name is not None and name not in datasets:
            problem = f"no dataset is named '{name}'. {likely_fix(name, datasets)}"
            raise UserError(f"params.yaml: experiments.{point.experiment}.{key}: {problem}")
    try:
        check_backbone(run.model.backbone)
    except ValueError as error:
        raise UserError(f"params.yaml: model.backbone: {error}") from None
