# Forms of the cluster losses on cached maps, scored on images that hold_out.py holds out of `train`.
datasets:
  nyuv2:
    root: data/nyuv2_tuning
    train: {images: images/train, masks: masks/train}
    val: {images: images/val, masks: masks/val}
    classes: {bed: 1, books: 2, ceiling: 3, chair: 4, floor: 5, furniture: 6, objects: 7, picture: 8, sofa: 9, table: 10, tv: 11, wall: 12, window: 13}
    ignore: [0]
  camvid:
    root: data/camvid_tuning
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
precision: float32
batch: 4
embed: {images: 100}
augment: {views: 0, crop: 168}
predict: {flip: false, refine: false}
pretrain: {steps: 100}
train: {steps: 200}
experiments:
  related:
    source: idda
    target: camvid
    grid: &forms
      method: clustered
      shots: 10
      seed: [0, 1, 2]
      methods.clustered:
        - {unlabelled_weight: 0, cluster_weight: 0}
        - {unlabelled_weight: 0, temperature: 1}
        - {unlabelled_weight: 0}
        - {unlabelled_weight: 0, per_class: 3}
        - {unlabelled_weight: 0, seeded: true}
        - {unlabelled_weight: 0, per_class: 3, sinkhorn: true}
        - {cluster_weight: 0}
        - {per_class: 3}
  unrelated:
    source: idda
    target: nyuv2
    grid: {<<: *forms, shots: 50}
  related_no_source:
    target: camvid
    grid: &alone {shots: 10, seed: [0, 1, 2]}
  unrelated_no_source:
    target: nyuv2
    grid: {<<: *alone, shots: 50}
