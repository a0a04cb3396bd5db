"""The page, the tables, and the cache's housekeeping."""

import csv
import json
import re
import statistics
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import normalized_mutual_info_score, precision_recall_fscore_support

from c2a.inference.metrics import confusion
from c2a.job import STORE, WORK
from c2a.pipeline.locks import lock
from c2a.report.results import Result
from c2a.report.tables import agreement
from tests.projects import command

HOSTILE = "=<script>a_b & $1%\\"


def table(name):
    return list(
        csv.DictReader(next(Path("results/report/tables").glob(f"*/{name}.csv")).read_text().splitlines())
    )


def test_tables_give_the_mean_and_spread_over_seeds(project):
    project.set(grid={"method": ["target_only", "c2a"], "shots": [1, 2], "seed": [0, 1]}).run()
    rows = table("scores")
    assert len(rows) == 4
    for row in rows:
        runs = [
            run
            for run in project.runs.values()
            if (run["method"], run["shots"]) == (row["Method"], int(row["Labels"]))
        ]
        own = [run["miou"] for run in runs]
        assert row["Seeds"] == "2"
        assert (float(row["mIoU"]), float(row["mIoU sd"])) == pytest.approx(
            (statistics.mean(own), statistics.stdev(own)), abs=2e-3
        )
    for row in table("differences"):
        first, second = (
            [project.runs[f"{row[side]}-shots{row['Labels']}-seed{seed}"]["miou"] for seed in (0, 1)]
            for side in ("Method", "Against")
        )
        wanted = ttest_rel(first, second).confidence_interval()
        assert (float(row["95% from"]), float(row["to"])) == pytest.approx(wanted, abs=0.03)
    assert len(table("differences")) == 2
    assert [row["Method"] for row in table("clusters")] == ["c2a", "c2a"]
    for chart in (
        "Score against label count",
        "Confusion matrix",
        "What each cluster holds",
        "Losses over time",
    ):
        assert f'alt="{chart}"' in project.report
    assert all(
        address.startswith(("data:", "#")) for address in re.findall(r'(?:src|href)="([^"]*)', project.report)
    )


def test_names_stay_text_and_a_class_without_a_shot_is_named(project):
    project.params["experiments"][f"../{HOSTILE}"] = project.params["experiments"].pop("few")
    project.set(grid={"method": "target_only"}, datasets__rooms__classes={HOSTILE: 77}).run()
    assert "<script>" not in project.report
    assert re.search(r"No shot contains\s+=&lt;script&gt;a_b &amp; \$1%", project.report)
    assert f"'{HOSTILE}" in table("classes")[0]
    latex = next(Path("results/report/tables").glob("*/classes.tex")).read_text()
    assert r"=\textless{}script\textgreater{}a\_b \& \$1\%\textbackslash{}" in latex
    assert project.model.resolve().is_relative_to(project.root / "results/train")


@pytest.mark.parametrize("seed", range(5))
def test_cluster_agreement_is_scikit_learns(seed):
    chance = np.random.default_rng(seed)
    classes = chance.integers(4, size=300)
    clusters = (classes + chance.integers(3, size=300)) % 5
    found = agreement(confusion(classes, clusters, 5, 6).tolist())["Normalised mutual information"]
    assert found == pytest.approx(100 * normalized_mutual_info_score(classes, clusters))


def test_test_sets_are_scored_too(project):
    project.set(
        grid={"method": "target_only"}, experiments__few={"target": "streets", "test": ["dashcam"]}
    ).run()
    assert set(next(iter(project.runs.values()))["test"]["dashcam"]) == {"miou", "pixel_accuracy"}


def test_running_one_experiment_keeps_the_others_results(project):
    alone = {
        name: {"target": "rooms", "grid": {"method": "target_only", "seed": seed}}
        for seed, name in enumerate("ab")
    }
    project.set(experiments=alone)
    assert [project.run(experiment=name)["train"] for name in "ab"] == [1, 1]
    assert list(json.loads(Path("results/metrics.json").read_text())) == ["a", "b"]


def test_gc_frees_only_unused_results_and_only_when_confirmed(project):
    for seed in (0, 1):
        project.set(grid={"method": "target_only", "shots": 2, "seed": seed}).run()
    (running := WORK / "train/abc").mkdir()
    files = {
        path: path.read_bytes()
        for top in ("data", "results")
        for path in Path(top).rglob("*")
        if path.is_file()
    }
    assert "would be freed" in command("c2a", "gc", input="")
    with lock("project"):
        assert "another snakemake" in command("c2a", "gc", "--yes", ok=False)
    assert len(list(STORE.glob("train/*"))) == 2
    with lock("abc"):
        assert "1 of train" in command("c2a", "gc", input="y\n")
    assert len(list(STORE.glob("train/*"))) == 1 and running.exists()
    assert files == {path: path.read_bytes() for path in files}
    assert project.run() == {}


def test_published_scores_stand_beside_ours(project, monkeypatch):
    printed = {"miou": 22.62, "pixel_accuracy": 65.02, "iou": [1.0, 2.0, 3.0, 4.0]}
    monkeypatch.setattr(
        "c2a.pipeline.planner.published_scores", lambda run, _: printed if run.shots == 2 else {}
    )
    project.set(grid={"method": "target_only", "shots": [1, 2]}).run()
    beside = [(row["Published mIoU"], row["Published pixel accuracy"]) for row in table("scores")]
    assert beside == [("", ""), ("22.62", "65.02")]
    assert table("labels")[-1] == {
        "Method": "target_only (published)",
        "1 labels": "",
        "2 labels": "22.62",
    } | {f"{count} labels sd": "" for count in (1, 2)}
    assert table("classes")[-1]["sofa"] == "4.0"


def test_each_class_is_scored_as_scikit_learn_does_and_weak_classes_lead_the_page(project):
    project.set(grid={"method": "target_only"}, datasets__rooms__classes={"lamp": 77}).run()
    scores = json.loads(next(Path().glob("results/evaluate/*/*/scores.json")).read_text())
    counts = np.array(scores["confusion"])
    truth, predicted = np.indices(counts.shape).reshape(2, -1)
    wanted = precision_recall_fscore_support(
        truth, predicted, sample_weight=counts.ravel(), average=None, zero_division=np.nan
    )
    for name, values in zip(("precision", "recall", "dice"), wanted, strict=False):
        (row,) = table(name)
        found = [float(row[each] or "nan") for each in scores["classes"]]
        np.testing.assert_allclose(found, 100 * values, atol=1e-3)
    top = project.report[: project.report.index("<table")]
    missed = [name for name, recall in zip(scores["classes"], wanted[1], strict=True) if recall < 0.5]
    assert missed and re.findall(r"<b>(\w+)</b> \(it finds", top) == missed
    assert "No scored image shows lamp" in top and next(iter(project.runs.values()))["unscored"] == ["lamp"]
    assert len(table("images")) == 2


@pytest.mark.parametrize(
    ("first", "last", "warning"),
    [(0.2, 0.69, "20% to 69% of the target"), (0.2, 0.4, None), (0.6, 0.65, None)],
)
def test_a_cluster_that_takes_over_its_domain_is_named(monkeypatch, first, last, warning):
    monkeypatch.setattr(Result, "curves", lambda *_: {"target 0": [(5, first), (10, last)]})
    assert Result(None).collapse == (warning and f"one cluster grew from {warning}")


@pytest.mark.parametrize(
    ("scores", "warns"), [((9, 14, 15, 17), True), ((9, 16.9, 17, 17), False), ((9, 10, 19, 17), False)]
)
def test_a_run_that_was_still_improving_is_named(monkeypatch, scores, warns):
    monkeypatch.setattr(Result, "sample_scores", list(zip((10, 20, 30, 40), scores, strict=True)))
    said = "the score on a sample rose from 14.0 to 17.0 after step 20"
    assert Result(None).still_improving == (said if warns else None)
