# What `c2a suggest` and a source add to the recipe. Run one with `snakemake --config experiment=NAME`.
datasets:
  nyuv2:
    root: data/nyuv2
    train: {images: images/train, masks: masks/train}
    val: {images: images/val, masks: masks/val}
    classes: {bed: 1, books: 2, ceiling: 3, chair: 4, floor: 5, furniture: 6, objects: 7, picture: 8, sofa: 9, table: 10, tv: 11, wall: 12, window: 13}
    ignore: [0]
  camvid:
    root: data/camvid
    train: {images: images/train, masks: masks/train}
    val: {images: images/val, masks: masks/val}
    classes: {sky: 0, building: 1, pole: 2, road: 3, pavement: 4, tree: 5, sign: 6, fence: 7, car: 8, pedestrian: 9, bicyclist: 10}
    ignore: [11]
  idda:
    root: data/idda
    train: {images: images/train, masks: masks/train}
    classes: {sky: 20, building: [1, 11], pole: 5, road: [6, 7], pavement: 8, tree: [9, 19], sign: [12, 13], fence: 2, car: 10, pedestrian: 4, bicyclist: [16, 17, 18]}
    ignore: [0, 3, 14, 15, 21, 22, 23]
    limit: 100
experiments:
  ten_labels:
    target: nyuv2
    grid: {shots: 10, pick: [random, suggest], seed: &seeds [0, 1, 2]}
  related_source:
    target: camvid
    grid: {shots: 10, source: [null, idda], seed: *seeds}
  unrelated_source:
    target: nyuv2
    grid: {shots: 50, source: [null, idda], seed: *seeds}
