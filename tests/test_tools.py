"""Against the labelling tools' own code, which `make test-tools` installs beside c2a."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.exports import SIZE, TRUTH, Threshold, assert_truth, found, labels_of, photos, predict, write
from tests.projects import save
from tests.test_exports import labelme_file
from tests.test_shapes import region, task

pytestmark = [pytest.mark.services, pytest.mark.usefixtures("here")]
PYTHON = os.path.abspath(os.environ.get("C2A_TOOLS", ".tools/bin/python"))
IMAGE = TRUTH * np.uint8(100) + 20


def run_tool(program):
    """What the program leaves in `result`."""
    text = f"import json, numpy as np\n{program}\njson.dump(result, open('result.out', 'w'))"
    subprocess.run([PYTHON, "-c", text], check=True)
    return json.loads(Path("result.out").read_text())


@pytest.mark.parametrize("classes", [["background", "leaf", "spot"], ["soil: dry", "#2", "background"]])
def test_cvats_importer_reads_the_archive(classes):
    for name in ("#1", "sub/é b"):
        save(f"in/{name}.png", IMAGE)
    predict(kind="voc", model=Threshold(classes))
    shutil.unpack_archive("out/voc.zip", "voc")
    items = run_tool(
        """
import datumaro as dm
dataset = dm.Dataset.import_from("voc", "voc_segmentation")
names = dataset.categories()[dm.AnnotationType.label]
result = {
    item.id: {names[mask.label].name: mask.image.tolist() for mask in item.annotations}
    for item in dataset
    if item.media.has_data
}
"""
    )
    spelled = [name.replace(":", "_").replace("#", "_") for name in classes]
    wanted = {name: (index == TRUTH).tolist() for index, name in enumerate(spelled) if name != "background"}
    assert items == {"_1": wanted, "sub/é b": wanted}


@pytest.mark.parametrize("kind", ["cvat", "coco_instances", "voc_segmentation"])
def test_cvats_exporter_is_read(kind):
    photos("a.png")
    np.save("spot.npy", TRUTH == 2)
    run_tool(
        f"""
import datumaro as dm
shapes = [
    dm.Polygon([4, 5, 30, 5, 30, 25, 4, 25], label=0, id=1, group=1),
    dm.Mask(np.load("spot.npy"), label=1, id=2, group=2, z_order=1),
]
items = [dm.DatasetItem("x/a", subset="Train", media=dm.Image.from_file("a.png"), annotations=shapes)]
dataset = dm.Dataset.from_iterable(items, categories=["leaf", "spot"])
options = {{}}
if "{kind}".startswith("voc"):
    dataset.transform("polygons_to_masks")
    options = {{"label_map": "source"}}
result = dataset.export("d", "{kind}", save_media=True, **options)
"""
    )
    assert_truth(found())


LABELME = """
from labelme import LabelFile, utils
shapes = LabelFile("{}").shapes
result = utils.shapes_to_label({}, shapes, {{"background": 0, "leaf": 1, "spot": 2}})[0].tolist()
"""


def test_labelme_opens_a_draft():
    save("in/é.png", IMAGE.repeat(4, 0).repeat(4, 1))
    predict(kind="labelme")
    labels = run_tool(LABELME.format("out/labelme/é.json", (120, 160)))
    assert (np.array(Image.open("out/masks/é.png")) == labels).mean() > 0.97


def test_shapes_are_drawn_as_labelme_draws_them():
    rng, size = np.random.default_rng(0), (300, 400)
    save("d/a.png", np.zeros(size, np.uint8))
    kinds = {"polygon": 5, "rectangle": 2, "circle": 2, "line": 2, "linestrip": 4, "point": 1}
    shapes = [
        {
            "label": ["leaf", "spot"][at % 2],
            "shape_type": kind,
            "points": (rng.uniform(0, 280, 2) + rng.uniform(-30, 60, (count, 2))).tolist(),
        }
        for at in range(4)
        for kind, count in kinds.items()
    ]
    write(
        "d/a.json",
        labelme_file(*shapes, name="a.png") | {"imageData": None, "imageHeight": 300, "imageWidth": 400},
    )
    assert_truth(found(), truth=run_tool(LABELME.format("d/a.json", size)))


def test_label_studios_brushes_are_read():
    photos("d/my photo.jpg")
    np.save("truth.npy", truth := np.random.default_rng(0).integers(0, 3, SIZE) * (TRUTH > 0))
    encoded = run_tool(
        """
from label_studio_sdk.converter import brush
result = [brush.mask2rle((np.load("truth.npy") == index) * np.uint8(255)) for index in (1, 2)]
"""
    )
    regions = [
        region("brushlabels", name, rle=rle) for name, rle in zip(("leaf", "spot"), encoded, strict=True)
    ]
    write("d/project.json", [task(regions)])
    assert_truth(found(), truth=truth)
    write("d/project.json", [task()])
    results = [each | each["value"] for each in regions]
    run_tool(
        f"""
from label_studio_sdk.converter import brush
result = brush.save_brush_images_from_annotation(1, 5, {{"email": "a-b@c.org"}}, "tag", {results}, "d", "png")
"""
    )
    np.testing.assert_array_equal(labels_of(found()), [truth])
