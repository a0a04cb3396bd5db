"""The `c2a` command. Each command imports what it needs, so that `--help` is quick."""

import atexit
import gc as gc_module
import json
import logging
import sys
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from c2a.errors import UserError, plain_errors
from c2a.memory import keep_freed_memory

app = typer.Typer(
    help="Train a segmenter from a handful of labelled images.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
Images = Annotated[Path, typer.Argument(help="An image, or a folder of images.")]
Plugins = Annotated[
    list[Path] | None, typer.Option("--plugin", help="A file that registers the model's backbone.")
]


Float32 = Annotated[
    bool, typer.Option("--float32", help="Compute in float32, which is slower and the same on every machine.")
]


def load_backbone(model: Path | None, plugins: list[Path] | None) -> None:
    """Only the user names the files that are run, here or in params.yaml. A model file never does."""
    from c2a.plugins import load_plugins

    load_plugins(plugins or [])
    if model and not plugins and Path("params.yaml").is_file():
        from c2a.config.backbones import is_in_timm
        from c2a.models.file import read_description

        if not is_in_timm(read_description(model).model.backbone):
            from c2a.config.params import with_plugins

            with_plugins(Path("params.yaml"))


def fail_on(faults: list[str]) -> None:
    if faults:
        raise UserError(faults[0] if len(faults) == 1 else "\n- ".join([f"{len(faults)} faults:", *faults]))


class OutputFormat(StrEnum):
    masks = auto()
    voc = auto()
    labelme = auto()


@app.command()
def init(
    directory: Path,
    preset: Annotated[
        str, typer.Option(help="default, demo, c2a, pixda, or a YAML file's path.")
    ] = "default",
    data: Annotated[Path | None, typer.Option("--from", help="Declare the dataset in this folder.")] = None,
    kind: Annotated[
        str | None, typer.Option("--format", help="Its format, such as coco, if it holds several.")
    ] = None,
    labels: Annotated[
        str | None, typer.Option(help="The folder, file or name ending of its labels, if several could be.")
    ] = None,
) -> None:
    """Make a project. Files that exist keep what you wrote in them."""
    from c2a.project import create_project, params_for, preset_file

    file, params = directory / "params.yaml", preset_file(preset).read_bytes()
    if data:
        from c2a.data.discover import discover

        if file.exists() or preset != "default":
            raise UserError(
                f"--from writes a new {file}. Use it without --preset, on a folder that has none."
            )
        declared, notes = discover(data, kind, labels)
        params = params_for(declared, directory).encode()
        print("\n".join(notes))
    print("\n".join(create_project(directory, params, data)))
    print(
        f"Next: {'look over' if data else 'declare your data in'} {file}, and run `snakemake` in that folder."
    )


@app.command()
def check(as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False) -> None:
    """Read every file that params.yaml declares, count the classes, list all faults and draw the labels."""
    from c2a.config.params import read_datasets
    from c2a.data.check import check_datasets, summary

    counts, faults = check_datasets(read_datasets(Path("params.yaml")), Path("results/check"))
    print(json.dumps(counts, indent=2) if as_json else summary(counts))
    fail_on(faults)


@app.command()
def predict(
    model: Path,
    images: Images,
    out: Annotated[Path, typer.Option(help="The folder that gets masks/ and overlays/.")],
    kind: Annotated[
        OutputFormat, typer.Option("--format", help="Also write voc.zip for CVAT, or a labelme folder.")
    ] = OutputFormat.masks,
    fit: Annotated[
        bool, typer.Option("--fit", help="Shrink very large images in place of tiling them.")
    ] = False,
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Also write probabilities/<name>.tif, a page a class.")
    ] = False,
    float32: Float32 = False,
    plugins: Plugins = None,
) -> None:
    """Write a mask and an overlay for each image, and measurements.csv."""
    from c2a.inference.predict import predict_files

    load_backbone(model, plugins)
    written, faults = predict_files(
        model, images, out, kind.value, fit, probabilities, "float32" if float32 else None
    )
    print(f"Wrote {written} masks to {out / 'masks'}.")
    fail_on(faults)


@app.command()
def suggest(
    images: Images,
    count: Annotated[int, typer.Option(min=1, help="How many images to name.")] = 10,
    model: Annotated[Path | None, typer.Option(help="Suggest what this model should learn next.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
    plugins: Plugins = None,
) -> None:
    """Name the images most worth labelling, the best first."""
    from c2a.stages.suggest import suggest_files

    load_backbone(model, plugins)
    print("\n".join(suggest_files(images, count, model, seed)))


@app.command()
def export(
    model: Path,
    out: Annotated[Path, typer.Option(help="The .onnx file to write.")],
    float32: Float32 = False,
    plugins: Plugins = None,
) -> None:
    """Write an ONNX file that turns an RGB image of any size into its mask."""
    from c2a.inference.export import export_onnx

    load_backbone(model, plugins)
    export_onnx(model, out, "float32" if float32 else None)
    print(f"Wrote {out}.")


@app.command()
def evaluate(model: Path, dataset: Annotated[str, typer.Argument(help="A dataset of params.yaml.")]) -> None:
    """Print a model's scores on a dataset's `val`, or without one on the labels that it has not seen."""
    from c2a.config.params import read_datasets
    from c2a.stages.score_model import score_model

    print(score_model(model, dataset, read_datasets(Path("params.yaml"))))


@app.command()
def status() -> None:
    """Say for each run whether it is current, or what will run and why."""
    from c2a.pipeline.status import status

    print("\n".join(status()))


@app.command()
def keep() -> None:
    """Count finished jobs as current where only the code has changed, as after an upgrade."""
    from c2a.pipeline.status import keep

    kept = keep()
    print("".join(f"Kept {name}.\n" for name in kept), end="")
    print("Run `snakemake` to update results/." if kept else "No finished job differs only in its code.")


@app.command()
def gc(yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete without asking.")] = False) -> None:
    """Free the cached results that params.yaml does not use."""
    from c2a.pipeline.garbage import collect_garbage

    def confirm(summary: str) -> bool:
        print(summary)
        if not yes:
            print("Delete them? [y/N, or use --yes] ", end="", flush=True)
        return yes or sys.stdin.readline().strip().lower() in ("y", "yes")

    print(f"Deleted {collect_garbage(confirm)} unused results.")


def main() -> None:
    log = logging.getLogger("c2a")
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    keep_freed_memory()
    # Importing torch makes many objects and no garbage. Looking through them, at the start and again at the
    # end, would be a fifth of a prediction of one image.
    gc_module.set_threshold(200_000)
    atexit.register(gc_module.freeze)
    with plain_errors():
        app()
