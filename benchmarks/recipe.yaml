# The recommended recipe, part by part and on other data. Run one with `snakemake --config experiment=NAME`.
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
  aerial:
    root: data/aerial
    train: {images: 'Tile [12]/images', masks: 'Tile [12]/masks'}
    val: {images: Tile 3/images, masks: Tile 3/masks}
    classes: {building: '#3C1098', land: '#8429F6', road: '#6EC1E4', vegetation: '#FEDD3A', water: '#E2A929'}
    ignore: ['#9B9B9B']
precision: float32
experiments:
  recipe:
    target: nyuv2
    grid: &fifty {shots: 50, seed: [0, 1, 2]}
  ten_labels:
    target: nyuv2
    grid: {<<: *fifty, shots: 10, pick: [random, suggest]}
  # Each part adds to the one before, and the last leaves out only self-training.
  linear_head:
    target: nyuv2
    grid:
      <<: [*fifty, &plain {method: target_only, model.head: linear, augment.views: 0, predict: {flip: false, refine: false}}]
  mixer_head:
    target: nyuv2
    grid: {<<: [*fifty, *plain], model.head: mixer}
  balanced_losses:
    target: nyuv2
    grid: {<<: [*fifty, *plain], model.head: mixer, method: recommended, methods.recommended.unlabelled_weight: 0}
  views:
    target: nyuv2
    grid: {<<: *fifty, methods.recommended.unlabelled_weight: 0, predict: {flip: false, refine: false}}
  flip_and_refinement:
    target: nyuv2
    grid: {<<: *fifty, methods.recommended.unlabelled_weight: 0}
  camvid:
    target: camvid
    grid: &ten {shots: 10, seed: [0, 1, 2]}
  camvid_linear_head:
    target: camvid
    grid: {<<: [*ten, *plain]}
  aerial:
    target: aerial
    grid: &all {shots: all, seed: [0, 1, 2]}
  aerial_linear_head:
    target: aerial
    grid: {<<: [*all, *plain]}
  related_source:
    source: idda
    target: camvid
    grid: *ten
  unrelated_source:
    source: idda
    target: nyuv2
    grid: *fifty
