# The defaults on NYUv2.
datasets:
  nyuv2:
    root: data/nyuv2
    train: {images: images/train, masks: masks/train}
    val: {images: images/val, masks: masks/val}
    classes: {bed: 1, books: 2, ceiling: 3, chair: 4, floor: 5, furniture: 6, objects: 7, picture: 8, sofa: 9, table: 10, tv: 11, wall: 12, window: 13}
    ignore: [0]
precision: float32
experiments:
  recipe:
    target: nyuv2
    grid: {shots: 50, seed: 0}
