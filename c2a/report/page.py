"""The report: one HTML file that needs nothing else."""

import base64
from pathlib import Path

import jinja2

from c2a.report import charts, tables
from c2a.report.results import Group

MOST_DETAILED = 24  # groups of an experiment that get charts and pictures


def data_url(content: bytes, kind: str = "svg+xml") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def render(experiments: dict[str, list[Group]]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.filters["data_url"] = data_url
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    return template.render(experiments=experiments, charts=charts, tables=tables, most_detailed=MOST_DETAILED)
