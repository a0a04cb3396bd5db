"""The report: one HTML file that needs nothing else."""

import base64
from pathlib import Path

import jinja2

from c2a.inference.pictures import error_legend
from c2a.report import charts
from c2a.report.description import RunDescription
from c2a.report.results import Group
from c2a.report.tables import Table, image_table, measure_table

MOST_DETAILED = 12  # groups of an experiment that get charts and pictures


def data_url(content: bytes, kind: str = "svg+xml") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def detailed(groups: list[Group]) -> list[Group]:
    """Each method has its turn before any has a second."""
    methods = [group.first.run.method for group in groups]
    order = sorted(range(len(groups)), key=lambda index: methods[:index].count(methods[index]))
    return [groups[index] for index in sorted(order[:MOST_DETAILED])]


def best(groups: list[Group]) -> Group:
    return max(groups, key=lambda group: (group.score("miou") or (0,))[0])


def render(
    experiments: dict[str, list[Group]], tables: dict[str, list[Table]], runs: list[RunDescription]
) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["data_url"] = data_url
    environment.filters["detailed"] = detailed
    environment.filters["best"] = best
    environment.globals |= {
        "image_table": image_table,
        "measure_table": measure_table,
        "error_legend": error_legend,
    }
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    return template.render(experiments=experiments, charts=charts, tables=tables, runs=runs)
