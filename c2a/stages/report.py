"""`report`: the page, metrics.json, and the curves that `dvc plots show` draws."""

from pathlib import Path

from c2a.hashing import write_json
from c2a.job import file_name
from c2a.report.files import write_csv, write_table
from c2a.report.page import render
from c2a.report.results import Result, group_by_experiment
from c2a.report.tables import all_tables
from c2a.stages.specs import ReportConfig, ReportInputs, Runtime


def run(config: ReportConfig, inputs: ReportInputs, runtime: Runtime, out: Path) -> None:
    results = [Result(each) for each in config.runs]
    metrics: dict[str, dict] = {}
    for result in results:
        metrics.setdefault(result.run.experiment, {})[result.run.name] = result.metrics()
    write_json(out / "metrics.json", metrics, indent=2)
    for kind in ("losses", "clusters"):
        points = [
            (f"{result.run.experiment}/{result.run.name}", series, *point)
            for result in results
            for series, curve in result.curves(kind).items()
            for point in curve
        ]
        # DVC refuses to draw anything if one file has no rows.
        write_csv(
            out / f"plots/{kind}.csv",
            [("run", "series", "step", "value"), *(points or [("none", "", 0, 0)])],
        )
    experiments = group_by_experiment([result for result in results if result.run.scored.folder])
    tables = {name: all_tables(groups) for name, groups in experiments.items()}
    for name, own in tables.items():
        for table in own:
            write_table(out / "tables" / file_name(name), table)
    (out / "report.html").write_text(render(experiments, tables, config.runs), "utf-8")
