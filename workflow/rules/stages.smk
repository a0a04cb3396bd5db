from c2a.stages.specs import STAGES

# Megabytes and minutes. A cluster's profile can raise both with `set-resources`.
RESOURCES = {"pretrain": (16000, 1440), "train": (16000, 1440), "centres": (8000, 30), "report": (2000, 30)}


localrules:
    centres,  # these take less time than a cluster does to start a job
    report,


# One rule for each stage of c2a/stages/specs.py, under the stage's name.
for c2a_stage in STAGES:

    rule:
        name:
            c2a_stage
        input:
            partial(pipeline.parents, c2a_stage),
        output:
            f".c2a/done/{c2a_stage}/" + "{run}/{key,[0-9a-f]+}",
        log:
            f".c2a/logs/{c2a_stage}/" + "{run}/{key}.log",
        # Packs come first, so that a bad file is found before anything long has run.
        priority: 2 if c2a_stage.startswith("pack") else 0
        threads: partial(pipeline.threads, c2a_stage)
        resources:
            gpu=partial(pipeline.gpus_in_all, c2a_stage),
            gres=partial(pipeline.gres, c2a_stage),
            nodes=partial(pipeline.nodes, c2a_stage),
            tasks=partial(pipeline.if_on_several_nodes, c2a_stage, None),
            tasks_per_gpu=partial(pipeline.if_on_several_nodes, c2a_stage, 0),
            mpi=partial(pipeline.if_on_several_nodes, c2a_stage, "srun"),  # the job calls srun itself
            mem_mb=RESOURCES.get(c2a_stage, (8000, 240))[0],
            runtime=RESOURCES.get(c2a_stage, (8000, 240))[1],
        run:
            pipeline.execute(rule, wildcards, threads, output[0], log[0])
