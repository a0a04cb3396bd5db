# Generated from the stage table. Settings belong in params.yaml.
stages:
  embed:
    cmd: snakemake results_embed
    deps:
    - c2a
    - data
    params:
    - params.yaml: null
    outs:
    - results/embed:
        persist: true
  pretrain:
    cmd: snakemake results_pretrain
    deps:
    - c2a
    - data
    - results/embed
    params:
    - params.yaml: null
    outs:
    - results/pretrain:
        persist: true
  features:
    cmd: snakemake results_features
    deps:
    - c2a
    - data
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
    - c2a
    - data
    - results/features
    params:
    - params.yaml: null
    outs:
    - results/centres:
        persist: true
  train:
    cmd: snakemake results_train
    deps:
    - c2a
    - data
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
    - c2a
    - data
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
    - c2a
    - data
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
