# Memory is in megabytes and time in minutes. A cluster's profile can raise both with `set-resources`.
wildcard_constraints:
    key="[0-9a-f]+",


rule prepare:
    input:
        lambda wildcards: pipeline.parents("prepare", wildcards.key),
    output:
        ".c2a/store/prepare/{key}/stamp.json",
    log:
        ".c2a/logs/prepare/{key}.log",
    priority: 2  # so that a bad file is found before anything long has run
    threads: lambda wildcards: pipeline.threads("prepare", wildcards.key)
    resources:
        gpu=lambda wildcards: pipeline.gpus("prepare", wildcards.key),
        mem_mb=8000,
        runtime=240,
    run:
        pipeline.execute("prepare", wildcards.key, threads, log[0])


rule embed:
    input:
        lambda wildcards: pipeline.parents("embed", wildcards.key),
    output:
        ".c2a/store/embed/{key}/stamp.json",
    log:
        ".c2a/logs/embed/{key}.log",
    threads: lambda wildcards: pipeline.threads("embed", wildcards.key)
    resources:
        gpu=lambda wildcards: pipeline.gpus("embed", wildcards.key),
        mem_mb=8000,
        runtime=240,
    run:
        pipeline.execute("embed", wildcards.key, threads, log[0])


rule pretrain:
    input:
        lambda wildcards: pipeline.parents("pretrain", wildcards.key),
    output:
        ".c2a/store/pretrain/{key}/stamp.json",
    log:
        ".c2a/logs/pretrain/{key}.log",
    threads: lambda wildcards: pipeline.threads("pretrain", wildcards.key)
    resources:
        gpu=lambda wildcards: pipeline.gpus("pretrain", wildcards.key),
        nodes=pipeline.if_on_several_nodes("pretrain"),
        tasks=pipeline.if_on_several_nodes("pretrain"),
        tasks_per_gpu=pipeline.if_on_several_nodes("pretrain", 0),
        mpi=pipeline.if_on_several_nodes("pretrain", "srun"),  # the job calls srun itself
        mem_mb=16000,
        runtime=1440,
    run:
        pipeline.execute("pretrain", wildcards.key, threads, log[0])


rule features:
    input:
        lambda wildcards: pipeline.parents("features", wildcards.key),
    output:
        ".c2a/store/features/{key}/stamp.json",
    log:
        ".c2a/logs/features/{key}.log",
    threads: lambda wildcards: pipeline.threads("features", wildcards.key)
    resources:
        gpu=lambda wildcards: pipeline.gpus("features", wildcards.key),
        mem_mb=8000,
        runtime=120,
    run:
        pipeline.execute("features", wildcards.key, threads, log[0])


rule centres:
    localrule: True  # it takes less time than a cluster does to start a job
    input:
        lambda wildcards: pipeline.parents("centres", wildcards.key),
    output:
        ".c2a/store/centres/{key}/stamp.json",
    log:
        ".c2a/logs/centres/{key}.log",
    threads: lambda wildcards: pipeline.threads("centres", wildcards.key)
    resources:
        gpu=lambda wildcards: pipeline.gpus("centres", wildcards.key),
        mem_mb=8000,
        runtime=30,
    run:
        pipeline.execute("centres", wildcards.key, threads, log[0])


rule train:
    input:
        lambda wildcards: pipeline.parents("train", wildcards.key),
    output:
        ".c2a/store/train/{key}/stamp.json",
    log:
        ".c2a/logs/train/{key}.log",
    threads: lambda wildcards: pipeline.threads("train", wildcards.key)
    resources:
        gpu=lambda wildcards: pipeline.gpus("train", wildcards.key),
        nodes=pipeline.if_on_several_nodes("train"),
        tasks=pipeline.if_on_several_nodes("train"),
        tasks_per_gpu=pipeline.if_on_several_nodes("train", 0),
        mpi=pipeline.if_on_several_nodes("train", "srun"),  # the job calls srun itself
        mem_mb=16000,
        runtime=1440,
    run:
        pipeline.execute("train", wildcards.key, threads, log[0])


rule evaluate:
    input:
        lambda wildcards: pipeline.parents("evaluate", wildcards.key),
    output:
        ".c2a/store/evaluate/{key}/stamp.json",
    log:
        ".c2a/logs/evaluate/{key}.log",
    threads: lambda wildcards: pipeline.threads("evaluate", wildcards.key)
    resources:
        gpu=lambda wildcards: pipeline.gpus("evaluate", wildcards.key),
        mem_mb=8000,
        runtime=120,
    run:
        pipeline.execute("evaluate", wildcards.key, threads, log[0])


rule report:
    localrule: True
    input:
        lambda wildcards: pipeline.parents("report", wildcards.key),
    output:
        ".c2a/store/report/{key}/stamp.json",
    log:
        ".c2a/logs/report/{key}.log",
    threads: 1
    resources:
        mem_mb=2000,
        runtime=30,
    run:
        pipeline.execute("report", wildcards.key, threads, log[0])
