"""`report`: the page, metrics.json, and the curves that `dvc plots show` draws."""

from pathlib import Path

from c2a.hashing import write_json
from c2a.job import Job, file_name
from c2a.report.files import write_csv, write_table
from c2a.report.page import render
from c2a.report.results import Result, group_by_experiment
from c2a.report.tables import all_tables


def run(job: Job, folder: Path) -> None:
    results = [Result(plan) for plan in job.settings["runs"]]
    metrics: dict[str, dict] = {}
    for result in results:
        metrics.setdefault(result.plan["experiment"], {})[result.plan["name"]] = result.metrics()
    write_json(folder / "metrics.json", metrics, indent=2)
    for kind in ("losses", "clusters"):
        points = [
            (f"{result.plan['experiment']}/{result.plan['name']}", series, *point)
            for result in results
            for series, curve in result.curves(kind).items()
            for point in curve
        ]
        # DVC refuses to draw anything if one file has no rows.
        write_csv(
            folder / f"plots/{kind}.csv",
            [("run", "series", "step", "value"), *(points or [("none", "", 0, 0)])],
        )
    experiments = group_by_experiment(results)
    tables = {name: all_tables(groups) for name, groups in experiments.items()}
    for name, own in tables.items():
        for table in own:
            write_table(folder / "tables" / file_name(name), table)
    (folder / "report.html").write_text(render(experiments, tables), "utf-8")
