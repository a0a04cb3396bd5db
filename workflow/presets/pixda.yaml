# yaml-language-server: $schema=params.schema.json
# Every experiment of PixDA (Tavera et al., 2022). Point each root at its download.
# One experiment alone: snakemake --config experiment=gta5
datasets:
  gta5: {format: gta5, root: data/gta5}
  synthia: {format: synthia, root: data/synthia}
  cityscapes: {format: cityscapes, root: data/cityscapes}
model: {backbone: resnet101.tv_in1k, frozen: false, head: deeplab, short_side: 512}
batch: 4
augment: {crop: 512, aspect: 2, scale: 1}
optimiser: {name: sgd, lr: 2.5e-4, head_lr: 2.5e-3, momentum: 0.9, weight_decay: 5e-4, warmup: 0}
predict: {flip: false, refine: false, keep_scale: false}
# Every method sees the shots for 20,000 steps, and restarts where PixDA's distillation begins.
pretrain: {source_steps: 10000, steps: 19800}
train: {steps: 200, checkpoint_every: 1000}
experiments:
  gta5:
    source: gta5
    target: cityscapes
    grid: &few_shot
      method: [source_only, joint, finetune, fda, naae, pixda]
      shots_per_group: [1, 2, 3, 4, 5]
      seed: [0, 1, 2]
  synthia:
    source: synthia
    target: cityscapes
    grid: {<<: *few_shot, methods.pixda.lambda_adv: 1}
  lambda:   # the supplement's table 1
    target: cityscapes
    grid:
      <<: &ablation {method: pixda, shots_per_group: 1, seed: [0, 1, 2]}
      source: [gta5, synthia]
      methods.pixda.lambda_adv: [1, 0.1, 0.01, 0.001]
  threshold:   # its figure 1
    source: gta5
    target: cityscapes
    grid: {<<: *ablation, methods.pixda.threshold: [0.1, 0.2, 0.4, 0.6, 0.8, 1]}
  selection:
    source: gta5
    target: cityscapes
    grid: {<<: *ablation, methods.pixda.select: [true, false]}
  distillation:   # with it, with plain fine-tuning in its place, and with neither
    source: gta5
    target: cityscapes
    grid: {<<: *ablation, methods.pixda.distil_steps: [200, 0], methods.pixda.distil_weight: [0.5, 0]}
  unsupervised_gta5:   # its table 2
    source: gta5
    target: cityscapes
    grid: &unsupervised
      method: pixadv_uda
      methods.pixadv_uda.adversarial: [bce, pixadv]
      train.steps: 30000
      seed: [0, 1, 2]
  unsupervised_synthia:   # its table 3
    source: synthia
    target: cityscapes
    grid: {<<: *unsupervised, methods.pixadv_uda.lambda_adv: 1}
