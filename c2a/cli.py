"""The `c2a` command. Each command imports what it needs, so that `--help` is quick."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from c2a.errors import UserError, plain_errors

app = typer.Typer(
    help="Train a segmenter from a handful of labelled images.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
Images = Annotated[Path, typer.Argument(help="An image, or a folder of images.")]


def fail_on(faults: list[str]) -> None:
    if faults:
        raise UserError(faults[0] if len(faults) == 1 else "\n- ".join([f"{len(faults)} faults:", *faults]))


@app.command()
def init(
    directory: Path,
    preset: Annotated[str, typer.Option(help="A preset's name, or a YAML file's path.")] = "default",
) -> None:
    """Make a project. Files that exist are left as they are."""
    from c2a.project import create_project

    written, kept = create_project(directory, preset)
    for verb, names in (("Wrote", written), ("Kept the existing", kept)):
        if names:
            print(f"{verb} {', '.join(names)}.")
    print(f"Next: declare your data in {directory / 'params.yaml'}, and run `snakemake` in that folder.")


@app.command()
def check(as_json: Annotated[bool, typer.Option("--json", help="Print the counts as JSON.")] = False) -> None:
    """Read every file that params.yaml declares, count the classes and list all faults."""
    from c2a.config.params import read_datasets
    from c2a.data.check import check_datasets, summary

    counts, faults = check_datasets(read_datasets(Path("params.yaml")))
    print(json.dumps(counts, indent=2) if as_json else summary(counts))
    fail_on(faults)


@app.command()
def predict(
    model: Path,
    images: Images,
    out: Annotated[Path, typer.Option(help="The folder that gets masks/ and overlays/.")],
) -> None:
    """Write a mask and an overlay for each image."""
    from c2a.inference.predict import predict_files

    written, faults = predict_files(model, images, out)
    print(f"Wrote {written} masks to {out / 'masks'}.")
    fail_on(faults)


@app.command()
def suggest(
    images: Images,
    count: Annotated[int, typer.Option(min=1, help="How many images to name.")] = 10,
    model: Annotated[Path | None, typer.Option(help="Suggest what this model should learn next.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
) -> None:
    """Name the images most worth labelling, the best first."""
    from c2a.stages.suggest import suggest_files

    print("\n".join(suggest_files(images, count, model, seed)))


def main() -> None:
    log = logging.getLogger("c2a")
    log.setLevel(logging.INFO)
    log.addHandler(logging.StreamHandler())
    with plain_errors():
        app()
