"""Reads params.yaml and expands its experiments into validated runs."""

import itertools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, Field, ValidationError

from c2a.config.backbones import check_backbone
from c2a.config.base import OneOrMore, Section, UnknownKey
from c2a.config.datasets import Dataset
from c2a.config.methods import Methods
from c2a.config.run import Run, Settings
from c2a.config.yaml_file import read_yaml
from c2a.errors import UserError, likely_fix

MAX_RUNS = 5000
Validated = TypeVar("Validated", bound=BaseModel)


class Experiment(Section):
    target: str
    source: str | None = None
    bridge: str | None = None
    test: Annotated[list[str], OneOrMore] = Field([])
    grid: dict[str, Annotated[list[Any], OneOrMore, Field(min_length=1)]] = Field({})


class Params(Settings):
    datasets: dict[str, Dataset] = Field(min_length=1)
    experiments: dict[str, Experiment] = Field({})


@dataclass(frozen=True)
class Cell:
    """One combination of an experiment's grid."""

    experiment: str
    axes: dict[str, Any]
    run: Run


def validate(kind: type[Validated], given: dict[str, Any], prefix: str = "") -> Validated:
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


def read_datasets(path: Path) -> dict[str, Dataset]:
    return validate(Params, read_yaml(path)).datasets


def read_params(path: Path) -> tuple[dict[str, Dataset], list[Cell]]:
    given = read_yaml(path)
    params = validate(Params, given)
    if not params.experiments:
        raise UserError("params.yaml: experiments: add one, as in `experiments: {mine: {target: mine}}`.")
    count = sum(math.prod(map(len, each.grid.values())) for each in params.experiments.values())
    if count > MAX_RUNS:
        raise UserError(f"params.yaml: the grids hold {count} runs. Shorten them to {MAX_RUNS} or fewer.")
    shared = {key: given[key] for key in Settings.model_fields if given.get(key) is not None}
    cells = [cell for name, each in params.experiments.items() for cell in expand(name, each, shared)]
    for cell in cells:
        check_names(cell, params.datasets)
    return params.datasets, cells


def expand(name: str, experiment: Experiment, shared: dict[str, Any]) -> list[Cell]:
    cells = []
    for values in itertools.product(*experiment.grid.values()):
        given = merge(shared, experiment.model_dump(exclude={"grid"}))
        for axis, value in zip(experiment.grid, values, strict=True):
            given = merge(given, nested(axis, value))
        method = getattr(Methods(), str(given.get("method")), None)
        run = validate(Run, merge(getattr(method, "defaults", {}), given), f"experiments.{name}.grid: ")
        varied = [axis for axis, options in experiment.grid.items() if len(options) > 1]
        for stop in run.method_config.stops():
            own = run.method_config.model_copy(update=stop)
            stopped = run.model_copy(update={"methods": run.methods.model_copy(update={run.method: own})})
            dump = stopped.model_dump(mode="json")
            axes = [*varied, *(f"methods.{run.method}.{key}" for key in stop)]
            cells.append(Cell(name, {axis: look_up(dump, axis) for axis in axes}, stopped))
    return cells


def look_up(settings: Any, dotted: str) -> Any:
    for key in dotted.split("."):
        settings = settings[key]
    return settings


def check_names(cell: Cell, datasets: dict[str, Dataset]) -> None:
    run = cell.run
    used = [("target", run.target), ("source", run.source), ("bridge", run.bridge)]
    for key, name in used + [("test", name) for name in run.test]:
        if name is not None and name not in datasets:
            problem = f"no dataset is named '{name}'. {likely_fix(name, datasets)}"
            raise UserError(f"params.yaml: experiments.{cell.experiment}.{key}: {problem}")
    try:
        check_backbone(run.model.backbone)
    except ValueError as error:
        raise UserError(f"params.yaml: model.backbone: {error}") from None
