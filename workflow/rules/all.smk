from c2a.pipeline.table import VERSIONED
from c2a.pipeline.workflow import Pipeline

pipeline = Pipeline(workflow.is_main_process, workflow.output_settings.dryrun)


onstart:
    pipeline.freeze()


# Having no output, these rules always run.
rule all:
    default_target: True
    localrule: True
    input:
        pipeline.stamps("report"),
        pipeline.unfinished(*VERSIONED),
    shell:
        "{pipeline.python:q} -m c2a.pipeline.view all"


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
        shell:
            "{pipeline.python:q} -m c2a.pipeline.view {params.stage}"


include: "stages.smk"
