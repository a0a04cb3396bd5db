RUN_JOB = "{pipeline.python:q} -m c2a.pipeline.runner {rule} {wildcards.key} {threads} {log:q}"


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
    threads: workflow.cores
    shell:
        RUN_JOB


rule embed:
    input:
        lambda wildcards: pipeline.parents("embed", wildcards.key),
    output:
        ".c2a/store/embed/{key}/stamp.json",
    log:
        ".c2a/logs/embed/{key}.log",
    threads: workflow.cores
    resources:
        gpu=pipeline.gpu,
    shell:
        RUN_JOB


rule pretrain:
    input:
        lambda wildcards: pipeline.parents("pretrain", wildcards.key),
    output:
        ".c2a/store/pretrain/{key}/stamp.json",
    log:
        ".c2a/logs/pretrain/{key}.log",
    threads: workflow.cores
    resources:
        gpu=pipeline.gpu,
    shell:
        RUN_JOB


rule features:
    input:
        lambda wildcards: pipeline.parents("features", wildcards.key),
    output:
        ".c2a/store/features/{key}/stamp.json",
    log:
        ".c2a/logs/features/{key}.log",
    threads: workflow.cores
    resources:
        gpu=pipeline.gpu,
    shell:
        RUN_JOB


rule centres:
    input:
        lambda wildcards: pipeline.parents("centres", wildcards.key),
    output:
        ".c2a/store/centres/{key}/stamp.json",
    log:
        ".c2a/logs/centres/{key}.log",
    threads: workflow.cores
    resources:
        gpu=pipeline.gpu,
    shell:
        RUN_JOB


rule train:
    input:
        lambda wildcards: pipeline.parents("train", wildcards.key),
    output:
        ".c2a/store/train/{key}/stamp.json",
    log:
        ".c2a/logs/train/{key}.log",
    threads: workflow.cores
    resources:
        gpu=pipeline.gpu,
    shell:
        RUN_JOB


rule evaluate:
    input:
        lambda wildcards: pipeline.parents("evaluate", wildcards.key),
    output:
        ".c2a/store/evaluate/{key}/stamp.json",
    log:
        ".c2a/logs/evaluate/{key}.log",
    threads: workflow.cores
    resources:
        gpu=pipeline.gpu,
    shell:
        RUN_JOB


rule report:
    input:
        lambda wildcards: pipeline.parents("report", wildcards.key),
    output:
        ".c2a/store/report/{key}/stamp.json",
    log:
        ".c2a/logs/report/{key}.log",
    threads: 1
    shell:
        RUN_JOB
