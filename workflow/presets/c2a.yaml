# yaml-language-server: $schema=params.schema.json
# Every experiment of Cluster-to-Adapt (Kalluri and Chandraker, 2022). Point each root at its download.
# One experiment alone: snakemake --config experiment=gta5
datasets:
  gta5: {format: gta5, root: data/gta5}
  synthia: {format: synthia, root: data/synthia}
  cityscapes: {format: cityscapes, root: data/cityscapes}
  sunrgbd: {format: sunrgbd, root: data/sunrgbd}
  nyuv2: {format: nyuv2, root: data/nyuv2}
  scenenet: {format: scenenet, root: data/scenenet}
model: {backbone: resnet101.tv_in1k, frozen: false, head: deeplab, short_side: [240, 540]}
batch: 4
augment: {crop: 321, scale: [0.5, 1.5]}
optimiser: {name: sgd, lr: 2.5e-4, head_lr: 2.5e-3, momentum: 0.9, weight_decay: 5e-4, warmup: 0}
predict: {flip: false, refine: false, keep_scale: false}
pretrain: {steps: 10000}
train: {steps: 10000, checkpoint_every: 1000}
centres: {clusters: 10, dimensions: 128}
experiments:
  gta5:   # tables 1 and 2
    source: gta5
    bridge: cityscapes
    target: sunrgbd
    grid: &few_shot
      method: [target_only, finetune, joint, adaptseg, let, univseg, advsemiseg, c2a]
      methods.c2a.lambda_c: [1, 0]
      shots: [50, 200, 500, 1500]
      seed: [0, 1, 2]
  synthia:   # table 2
    source: synthia
    bridge: cityscapes
    target: sunrgbd
    grid: *few_shot
  # The ablations keep one set of shots, whatever the seed.
  cluster_losses:
    source: gta5
    bridge: cityscapes
    target: sunrgbd
    grid:
      <<: &ablation {method: c2a, shots: 50, split: 0, seed: [0, 1, 2]}
      methods.c2a.cluster_weight: [1, 0]
      methods.c2a.kl_weight: [1, 0]
  clusters:   # table 3
    source: gta5
    bridge: cityscapes
    target: sunrgbd
    grid: {<<: *ablation, centres.clusters: [5, 10, 20]}
  bridge:
    source: gta5
    target: sunrgbd
    grid: {<<: *ablation, shots: [50, 200], bridge: [cityscapes, null]}
  choice_of_shots:
    source: gta5
    bridge: cityscapes
    target: sunrgbd
    grid: {method: [target_only, c2a], shots: 50, split: [0, 1, 2, 3, 4], seed: [0, 1, 2]}
  zero_shot:   # table 4
    source: gta5
    bridge: cityscapes
    target: scenenet
    test: [sunrgbd, nyuv2]
    grid:
      method: [target_only, joint, c2a]
      centres.clusters: [5, 10, 20]
      shots: all
      seed: [0, 1, 2]
