from functools import partial

from c2a.pipeline.versioning import DVC_STAGES
from c2a.pipeline.workflow import Pipeline

pipeline = Pipeline(workflow)


# Having no output, this rule always runs. It clears out former runs, and has DVC record the results.
rule all:
    default_target: True
    localrule: True
    input:
        "results/report/stamp.json",
    run:
        pipeline.finish("all")


# `dvc repro` calls these, and records their results itself.
for dvc_stage in DVC_STAGES:

    rule:
        name:
            f"results_{dvc_stage}"
        localrule: True
        input:
            partial(lambda stage, _: pipeline.stamps(stage), dvc_stage),
        params:
            stage=dvc_stage,
        run:
            pipeline.finish(params.stage)


# Every pack that an unfinished job reads.
rule prepare:
    localrule: True
    input:
        lambda _: pipeline.packs(),


# Copies a finished job from the store to its folder under results/.
rule publish:
    localrule: True
    priority: 3
    threads: 0
    input:
        pipeline.sources,
    output:
        update("results/{folder}/stamp.json"),
    wildcard_constraints:
        folder=pipeline.folder_pattern,
    run:
        pipeline.publish(wildcards.folder)


# Makes each file of such a folder a target, which a user's rule can name as its input.
rule result:
    localrule: True
    priority: 3
    threads: 0
    input:
        pipeline.stamp_of,
    output:
        update("results/{file}"),
    wildcard_constraints:
        file=pipeline.file_pattern,
    run:
        pass


include: "stages.smk"
