"""The files of a dataset that a job reads. Only a job that is going to run needs them."""

from c2a.data.intensity import declared_over
from c2a.errors import UserError
from c2a.pipeline.graph import Job
from c2a.pipeline.subsets import at_most
from c2a.stages.specs import Runtime, TrainConfig

FEWEST_IMAGES, MOST_IMAGES = 3, 32
CROPS_PER_IMAGE = 100  # scoring then costs about a fiftieth of training


def sample_size(job: Job) -> int:
    """The report joins the scores of a run's phases, so the first decides, whichever runs share it."""
    if (earlier := job.parents.get("weights")) and earlier.sample:
        return sample_size(earlier)
    assert isinstance(job.config, TrainConfig)
    crops = 0 if job.config.model.frozen else job.config.steps * job.config.batch
    return min(max(crops // CROPS_PER_IMAGE, FEWEST_IMAGES), MOST_IMAGES)


def with_files(job: Job) -> Runtime:
    if job.subset and job.stage.module.startswith("pack"):
        if not job.subset.dataset.reader:
            raise UserError(
                f"{job.subset.dataset.absence}\nA job that has to run needs it; `c2a status` says which."
                " To run one experiment alone, add `--config experiment=NAME`."
            )
        return job.runtime.model_copy(update={"files": job.subset.files(job.stage.name == "pack_masks")})
    if job.run and job.sample and job.sample.dataset.reader:
        dataset, sample = job.sample.dataset, at_most(job.sample, sample_size(job))
        return job.runtime.model_copy(
            update={
                "files": sample.files(with_masks=True),
                "intensity": declared_over(dataset.declared, dataset.intensity),
                "predict": job.run.predict,
            }
        )
    return job.runtime
