"""Times prediction through the command, Python and ONNX, beside another checkout with a model of its own.

    python benchmarks/predict.py MODEL IMAGES [--against CHECKOUT ITS_MODEL] [--onnx FILE]

Rates leave out the start, which a run on one image measures. Each figure is a line of JSON.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from workbench import ENVIRONMENT, seconds

COMMAND = "from c2a.cli import main; main()"
API = """
import sys, time, c2a
model, first, *files = c2a.load(sys.argv[1]), *sys.argv[2:]
model.predict(first)
began = time.perf_counter()
for file in files:
    model.predict(file)
print(len(files) / (time.perf_counter() - began))
"""


def python(checkout, code, *words):
    environment = ENVIRONMENT | {"PYTHONPATH": str(checkout)}
    words = [sys.executable, "-P", "-c", code, *map(str, words)]
    return subprocess.run(words, env=environment, capture_output=True, text=True, check=True).stdout


def measure(checkout, model, files):
    def predict(images):
        with tempfile.TemporaryDirectory() as out:
            python(checkout, COMMAND, "predict", model, images, "--out", out)

    one, whole = seconds(lambda: predict(files[0]), 3), seconds(lambda: predict(files[0].parent))
    return {
        "start_seconds": one,
        "command_rate": (len(files) - 1) / (whole - one),
        "python_rate": float(python(checkout, API, model, *files[:13])),
    }


def measure_onnx(exported, model, files):
    import onnxruntime

    import c2a

    session, images = (
        onnxruntime.InferenceSession(exported),
        [np.array(Image.open(each).convert("RGB")) for each in files[:13]],
    )
    session.run(["mask"], {"image": images.pop()})
    began = time.perf_counter()
    masks = [session.run(["mask"], {"image": image})[0] for image in images]
    rate, segmenter = len(images) / (time.perf_counter() - began), c2a.load(model)
    del session
    agreement = [(mask == segmenter.predict(image)).mean() for mask, image in zip(masks, images, strict=True)]
    return {"rate": rate, "mean_agreement": np.mean(agreement), "least_agreement": min(agreement)}


def show(row, figures):
    print(
        json.dumps({"row": row} | {key: round(float(each), 4) for key, each in figures.items()}), flush=True
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", type=Path)
    parser.add_argument("images", type=Path, help="a folder that holds only images")
    parser.add_argument("--against", nargs=2, type=Path, metavar=("CHECKOUT", "ITS_MODEL"))
    parser.add_argument("--onnx", type=Path, help="the model as `c2a export` wrote it")
    options = parser.parse_args()
    files = sorted(options.images.iterdir())
    show("this checkout", ours := measure(Path(__file__).parents[1], options.model, files))
    if options.against:
        show("the other", theirs := measure(*options.against, files))
        show("ratio", {key: ours[key] / theirs[key] for key in ours})
    if options.onnx:
        show("onnx", measure_onnx(options.onnx, options.model, files))


if __name__ == "__main__":
    main()
