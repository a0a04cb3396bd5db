"""After any edit of settings or data, a warm cache and an empty one give the same results."""

import json
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.projects import PARAMS, Project, contents, noise, save
from tests.settings import VIT

SETTINGS = {
    "train__steps": [1, 2],
    "batch": [1, 2],
    "augment__views": [0, 1],
    "augment__flip": [False, True],
    "augment__scale": [1, [0.5, 2]],
    "optimiser__head_lr": [0.01, 0.1],
    "model__frozen": [False, True],
    "model__short_side": [48, 64],
    "model__blocks": [1, 2],
    "embed__images": [3, 400],
    "predict__flip": [False, True],
    "predict__keep_scale": [False, True],
    "methods__recommended__balance": [0, 1],
    "datasets__mine__uncovered": ["soil", "leaf", "void"],
    "datasets__mine__limit": [5, 100],
    "experiments__few__grid__seed": [0, 1],
    "experiments__few__grid__shots": [2, "all"],
    "experiments__few__grid__method": ["recommended", "target_only"],
}


def draw(name, rng):
    """A labelme file with a rectangle of each label."""
    corners = {"x": [[0, 0], [rng.randint(8, 30), 40]], "y": [[34, rng.randint(0, 20)], [60, 44]]}
    shapes = [{"label": label, "points": each, "shape_type": "rectangle"} for label, each in corners.items()]
    document = {"shapes": shapes, "imagePath": f"{name}.png", "imageHeight": 48, "imageWidth": 64}
    Path(f"data/mine/{name}.json").write_text(json.dumps(document))


def add_image(rng):
    name = rng.randrange(10**9)
    save(f"data/mine/{name}.png", noise(48, 64, name))
    draw(name, rng)


def edit(project, rng):
    kind, image = rng.randrange(8), rng.choice(sorted(Path("data/mine").glob("*.png")))
    dataset = project.params["datasets"]["mine"]
    if kind == 0:
        save(image, 255 - np.array(Image.open(image)))
    elif kind == 1:
        draw(image.stem, rng)
    elif kind == 2:
        add_image(rng)
        image.with_suffix(".json").unlink(missing_ok=True)
    elif kind == 3:
        dataset["classes"] = dict(
            zip(rng.sample(["soil", "leaf"], 2), rng.sample([["x"], ["y"]], 2), strict=True)
        )
    else:
        key = rng.choice(list(SETTINGS))
        project.set(**{key: rng.choice(SETTINGS[key])})
    project.set()


def results(root):
    """Stamps and provenance tell how a result came about, which may well differ."""
    found = contents(Path(root, "results"))
    return {
        name: each for name, each in found.items() if not name.endswith(("stamp.json", "provenance.json"))
    }


def assert_same_from_nothing(project, folder):
    shutil.copytree("data", folder / "data")
    project.run()
    Project(folder, project.params).run()
    warm, cold = results(project.root), results(folder)
    assert warm.keys() == cold.keys() and [name for name in warm if warm[name] != cold[name]] == []


@pytest.fixture
def drawn(here, monkeypatch):
    monkeypatch.setattr("c2a.stages.report.render", lambda *_: "")
    rng = random.Random(0)
    for _ in range(7):
        add_image(rng)
    classes = {"soil": ["x"], "leaf": ["y"]}
    dataset = {"format": "labelme", "root": "data/mine", "uncovered": "soil", "classes": classes}
    grid = {"method": "target_only", "shots": 2}
    own = {
        "datasets": {"mine": dataset},
        "experiments": {"few": {"target": "mine", "grid": grid}},
        "model": VIT,
    }
    project = Project(here, PARAMS | own).set(train__steps=1, pretrain__steps=1)
    project.run()
    return project


def test_swapping_the_names_of_drawn_classes_trains_on_the_new_masks(drawn, tmp_path_factory):
    def pixels():
        return json.loads(drawn.model.with_name("labels.json").read_text())["target"]

    before = pixels()
    drawn.params["datasets"]["mine"]["classes"] = {"leaf": ["x"], "soil": ["y"]}
    assert "the class mapping of mine changed" in drawn.set().command("c2a", "status")
    assert_same_from_nothing(drawn, tmp_path_factory.mktemp("cold"))
    assert sorted(pixels().values()) != sorted(before.values())


@pytest.mark.parametrize("seed", range(2))
def test_a_warm_cache_gives_what_an_empty_one_does(drawn, tmp_path_factory, seed):
    rng = random.Random(seed)
    for _ in range(4):
        for _ in range(rng.randint(1, 3)):
            edit(drawn, rng)
        assert_same_from_nothing(drawn, tmp_path_factory.mktemp("cold"))
