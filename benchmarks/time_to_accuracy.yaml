# The two runs of time_to_accuracy.py. The baseline's steps fill 90 minutes on one core without bfloat16.
datasets:
  nyuv2:
    root: data/nyuv2
    train: {images: images/train, masks: masks/train}
    val: {images: images/val, masks: masks/val}
    classes: {bed: 1, books: 2, ceiling: 3, chair: 4, floor: 5, furniture: 6, objects: 7, picture: 8, sofa: 9, table: 10, tv: 11, wall: 12, window: 13}
    ignore: [0]
precision: float32
experiments:
  recommended:
    target: nyuv2
    grid: {shots: 50, train.checkpoint_every: 1000}
  self_training:
    target: nyuv2
    grid:
      method: self_training
      shots: 50
      batch: 2
      pretrain.steps: 1
      train: {steps: 1469, checkpoint_every: 735}
      # The best rates of self_training_tuning.yaml. The teacher's memory grows with the schedule.
      optimiser: {lr: 1e-5, head_lr: 2e-3}
      methods.self_training.teacher_momentum: 0.99
