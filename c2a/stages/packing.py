"""What the packing of images and of masks have in common."""

from c2a.data.formats.base import Format, open_dataset
from c2a.data.packs import Pack
from c2a.data.samples import Sample
from c2a.errors import UserError
from c2a.hashing import Hashes
from c2a.job import HASHES
from c2a.stages.specs import DatasetFiles, PackInputs


def open_samples(files: DatasetFiles, inputs: PackInputs) -> tuple[Format, dict[str, Sample]]:
    names = Pack(inputs.choice).notes["images"] if inputs.choice else files.samples
    return open_dataset(files.name, files.declared), {name: files.samples[name] for name in names}


def refuse_changed_files(dataset: Format, files: DatasetFiles) -> None:
    """The pack would be stored under a key that names other content."""
    for place, found in dataset.digests(files.planned, Hashes(HASHES)).items():
        if found != files.planned[place]:
            raise UserError(f"{place} changed after this run was planned. Run snakemake again.")
