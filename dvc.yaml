# Generated from the stage table. Settings belong in params.yaml.
stages:
  plan:
    cmd: snakemake results_plan
    always_changed: true
    params:
    - params.yaml: null
    outs:
    - results/plan:
        persist: true
  embed:
    cmd: snakemake results_embed
    deps:
    - results/plan
    params:
    - params.yaml: null
    outs:
    - results/embed:
        persist: true
  pretrain:
    cmd: snakemake results_pretrain
    deps:
    - results/plan
    - results/embed
    params:
    - params.yaml: null
    outs:
    - results/pretrain:
        persist: true
  features:
    cmd: snakemake results_features
    deps:
    - results/plan
    - results/embed
    - results/pretrain
    params:
    - params.yaml: null
    outs:
    - results/features:
        persist: true
  centres:
    cmd: snakemake results_centres
    deps:
    - results/plan
    - results/features
    params:
    - params.yaml: null
    outs:
    - results/centres:
        persist: true
  train:
    cmd: snakemake results_train
    deps:
    - results/plan
    - results/embed
    - results/pretrain
    - results/centres
    params:
    - params.yaml: null
    outs:
    - results/train:
        persist: true
  evaluate:
    cmd: snakemake results_evaluate
    deps:
    - results/plan
    - results/embed
    - results/train
    params:
    - params.yaml: null
    outs:
    - results/evaluate:
        persist: true
  report:
    cmd: snakemake results_report
    deps:
    - results/plan
    - results/pretrain
    - results/train
    - results/evaluate
    params:
    - params.yaml: null
    outs:
    - results/report:
        persist: true
    - results/report.html:
        persist: true
    metrics:
    - results/metrics.json:
        cache: false
        persist: true
plots:
- results/report/plots/losses.csv:
    template: profiles/curves.json
    x: step
    y: value
- results/report/plots/clusters.csv:
    template: profiles/curves.json
    x: step
    y: value
