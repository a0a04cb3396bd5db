# The baseline's learning rates, tuned on images held out of `train` by hold_out.py.
datasets:
  nyuv2:
    root: data/nyuv2_tuning
    train: {images: images/train, masks: masks/train}
    val: {images: images/val, masks: masks/val}
    classes: {bed: 1, books: 2, ceiling: 3, chair: 4, floor: 5, furniture: 6, objects: 7, picture: 8, sofa: 9, table: 10, tv: 11, wall: 12, window: 13}
    ignore: [0]
batch: 2
pretrain: {steps: 1}
train: {steps: 799}
experiments:
  tuning:
    target: nyuv2
    grid:
      method: self_training
      shots: 50
