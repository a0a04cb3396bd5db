"""The files from which a pack is made."""

from c2a.config.datasets import Dataset
from c2a.data.formats.base import Format, Sample, open_dataset
from c2a.job import Job


def originals(pack_job: Job) -> tuple[Format, dict[str, Sample]]:
    """The samples are by content hash. Copies of an image count once, with the mask of the first."""
    local = pack_job.local
    samples: dict[str, Sample] = {}
    for name, image, mask in local["samples"]:
        samples.setdefault(local["content"][image], Sample(name, image, mask))
    return open_dataset(local["dataset"], Dataset(**local["declared"])), samples
