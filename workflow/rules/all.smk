from c2a.pipeline.table import VERSIONED
from c2a.pipeline.workflow import Pipeline

pipeline = Pipeline(workflow)


onstart:
    pipeline.freeze()


# Having no output, these rules always run.
rule all:
    default_target: True
    localrule: True
    input:
        pipeline.last(),
    run:
        pipeline.publish("all")


# `dvc repro` calls these, and records their results itself.
for stage in VERSIONED:

    rule:
        name:
            f"results_{stage}"
        localrule: True
        input:
            pipeline.unfinished(stage),
        params:
            stage=stage,
        run:
            pipeline.publish(params.stage)


include: "stages.smk"
