"""The files of a dataset that a job reads. Only a job that is going to run needs them."""

from c2a.data.intensity import declared_over
from c2a.errors import UserError
from c2a.pipeline.graph import Job
from c2a.pipeline.subsets import at_most
from c2a.stages.specs import Runtime, TrainConfig

FEWEST_IMAGES, MOST_IMAGES = 3, 32
CROPS_PER_IMAGE = 100  # scoring then costs about a fiftieth of training


def with_files(job: Job) -> Runtime:
    if job.subset and job.stage.module.startswith("pack"):
        if not job.subset.dataset.reader:
            raise UserError(
                f"{job.subset.dataset.absence}\nA job that has to run needs it; `c2a status` says which."
                " To run one experiment alone, add `--config experiment=NAME`."
            )
        return job.runtime.model_copy(update={"files": job.subset.files(job.stage.name == "pack_masks")})
    if job.run and job.sample and job.sample.dataset.reader and isinstance(job.config, TrainConfig):
        # The size comes from the run and not from this phase, as the report joins its phases' scores.
        run, dataset = job.run, job.sample.dataset
        crops = 0 if run.model.frozen else (run.pretrain.steps + run.train.steps) * run.batch
        count = crops // CROPS_PER_IMAGE
        sample = at_most(job.sample, min(max(count, FEWEST_IMAGES), MOST_IMAGES))
        return job.runtime.model_copy(
            update={
                "files": sample.files(with_masks=True),
                "intensity": declared_over(dataset.declared, dataset.intensity),
                "predict": run.predict,
            }
        )
    return job.runtime
