# The baseline's rates, tuned on images that hold_out.py holds out of `train`.
datasets:
  nyuv2:
    root: data/nyuv2_tuning
    train: {images: images/train, masks: masks/train}
    val: {images: images/val, masks: masks/val}
    classes: {bed: 1, books: 2, ceiling: 3, chair: 4, floor: 5, furniture: 6, objects: 7, picture: 8, sofa: 9, table: 10, tv: 11, wall: 12, window: 13}
    ignore: [0]
batch: 2
pretrain: {steps: 1}
train: {steps: 209}
experiments:
  authors_rates:
    target: nyuv2
    grid: &run {method: self_training, shots: 50}
  higher_rates:
    target: nyuv2
    grid: {<<: *run, optimiser: {lr: 2e-5, head_lr: 1e-3}}
  quicker_teacher:
    target: nyuv2
    grid: {<<: *run, optimiser: {lr: 1e-5, head_lr: 2e-3}, methods.self_training.teacher_momentum: 0.95}
