"""The presets, planned at full size and run reduced on small trees in the native formats."""

import json
import re

import pytest
import yaml

from c2a.errors import UserError
from c2a.project import preset_file
from tests import downloads
from tests.projects import Project, jobs_in
from tests.settings import RESNET


def preset(name):
    return yaml.safe_load(preset_file(name).read_text())


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    downloads.write_all(folder := tmp_path_factory.mktemp("data"), rooms=1500)
    return folder


def make(name, root, data):
    project = Project(root, preset(name))
    (root / "data").rmdir()
    (root / "data").symlink_to(data)
    return project


def rows(project, **config):
    return [run.description.model_dump() for run in project.plan(**config).runs]


@pytest.mark.parametrize("name", ["c2a", "pixda"])
def test_a_papers_preset_plans_and_meets_every_published_score(name, tmp_path, data):
    project = make(name, tmp_path, data)
    published = yaml.safe_load((preset_file(name).parents[1] / "published.yaml").read_text())[name]
    shown = {json.dumps(row["published"], sort_keys=True) for row in rows(project)} - {"{}"}
    assert shown == {json.dumps(entry["scores"], sort_keys=True) for entry in published}


@pytest.mark.parametrize(
    "change", [{"train__steps": 50}, {"model__backbone": "resnet18"}, {"datasets__sunrgbd__limit": 1500}]
)
def test_another_protocol_gets_no_published_score(tmp_path, data, change):
    assert not any(
        row["published"] for row in rows(make("c2a", tmp_path, data).set(**change), experiment="clusters")
    )


@pytest.mark.parametrize("name", ["c2a", "pixda"])
def test_a_preset_shows_its_plan_without_the_downloads(name, tmp_path):
    project = Project(tmp_path, preset(name))
    assert jobs_in(log := project.command("snakemake", "-n"))["train"] > 100
    for dataset in project.params["datasets"]:
        assert re.search(
            rf"datasets\.{dataset}\.root: the dataset is not in .*?https?://.*?<root>/", log, re.S
        )
    assert not (tmp_path / "results").exists()
    with pytest.raises(UserError, match="the dataset is not in data/"):
        project.run(experiment="gta5")


def test_one_experiment_needs_only_its_own_datasets(tmp_path, data):
    project = make("c2a", tmp_path, data).set(datasets__scenenet__root="missing")
    assert jobs_in(project.command("snakemake", "-n", "--config", "experiment=clusters"))["train"] == 9


def test_the_demo_plans(tmp_path):
    assert {row["method"] for row in rows(Project(tmp_path, preset("demo")))} == {
        "target_only",
        "finetune",
        "joint",
        "c2a",
    }


@pytest.mark.presets
@pytest.mark.parametrize("name", ["c2a", "pixda"])
def test_a_reduced_cell_of_every_method_and_ablation_runs(name, tmp_path, data):
    project = make(name, tmp_path, data)
    for experiment in project.params["experiments"].values():
        reduced = {"seed": 0, "shots": 2, "shots_per_group": 1, "train.steps": 4}
        experiment["grid"] = {axis: reduced.get(axis, values) for axis, values in experiment["grid"].items()}
    project.set(model=RESNET, batch=2, augment={"crop": 32, "aspect": 1}, features__cells=200)
    project.set(pretrain={"steps": 2, "source_steps": 2}, train__steps=4, methods__pixda__select_after=1)
    if name == "c2a":
        project.set(datasets__sunrgbd__limit=12)
    planned = rows(project)
    project.command("snakemake")
    metrics = json.loads((tmp_path / "results/metrics.json").read_text())
    assert [(each, run) for each in metrics for run in metrics[each]] == [
        (r["experiment"], r["name"]) for r in planned
    ]
    assert set(metrics) == set(project.params["experiments"])
