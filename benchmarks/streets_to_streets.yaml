# PixDA and its baselines on real data, at a size for a CPU.
datasets:
  idda:
    root: data/idda
    train: {images: images/train, masks: masks/train}
    classes: {sky: 20, building: [1, 11], pole: 5, road: [6, 7], pavement: 8, tree: [9, 19], sign: [12, 13], fence: 2, car: 10, pedestrian: 4, bicyclist: [16, 17, 18]}
    ignore: [0, 3, 14, 15, 21, 22, 23]
    limit: 100   # so that a pass over the source, and with it a selection, fits in the schedule
  camvid:
    root: data/camvid
    train: {images: images/train, masks: masks/train}
    val: {images: images/val, masks: masks/val}
    classes: {sky: 0, building: 1, pole: 2, road: 3, pavement: 4, tree: 5, sign: 6, fence: 7, car: 8, pedestrian: 9, bicyclist: 10}
    ignore: [11]
    group: ^(0001TP|0006R0|0016E5)   # three drives stand in for cities
model: {backbone: resnet18.a1_in1k, frozen: false, head: deeplab, short_side: 96}
batch: 1
augment: {crop: 80, aspect: 1.33, scale: [0.9, 1.3]}
optimiser: {name: adamw, lr: 2e-4, head_lr: 1e-3, weight_decay: 5e-4, warmup: 20}
predict: {flip: false, refine: false}
pretrain: {steps: 500, source_steps: 1200}
train: {steps: 300}
methods:   # a tenth of the paper's steps needs faster discriminators, and small crops a wider band
  pixda: {discriminator_lr: 1e-4, band: 0.03}
  fda: {band: 0.03}
  pixadv_uda: {discriminator_lr: 1e-4}
experiments:
  few_shot:
    source: idda
    target: camvid
    grid:
      method: [source_only, target_only, joint, finetune, fda, naae, pixda]
      shots_per_group: [1]
      seed: [0, 1, 2]
  pixadv:   # both arms start from one source model
    source: idda
    target: camvid
    grid: {method: pixda, methods.pixda.lambda_adv: [0, 0.1], shots_per_group: 1, seed: [0, 1, 2]}
  unsupervised:
    source: idda
    target: camvid
    grid: {method: pixadv_uda, methods.pixadv_uda.adversarial: [bce, pixadv], train.steps: 200, seed: [0, 1, 2]}
