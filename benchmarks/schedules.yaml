# How long must pretraining be to level off? It is scored on images held out of `train`:
#   python benchmarks/hold_out.py data/nyuv2 data/nyuv2_tuning
#   python benchmarks/hold_out.py data/camvid data/camvid_tuning
datasets:
  idda:
    root: data/idda
    train: {images: images/train, masks: masks/train}
    classes: {sky: 20, building: [1, 11], pole: 5, road: [6, 7], pavement: 8, tree: [9, 19], sign: [12, 13], fence: 2, car: 10, pedestrian: 4, bicyclist: [16, 17, 18]}
    ignore: [0, 3, 14, 15, 21, 22, 23]
  camvid:
    root: data/camvid_tuning
    train: {images: images/train, masks: masks/train}
    val: {images: images/val, masks: masks/val}
    classes: {sky: 0, building: 1, pole: 2, road: 3, pavement: 4, tree: 5, sign: 6, fence: 7, car: 8, pedestrian: 9, bicyclist: 10}
    ignore: [11]
    group: ^(0001TP|0006R0|0016E5)
  nyuv2:
    root: data/nyuv2_tuning
    train: {images: images/train, masks: masks/train}
    val: {images: images/val, masks: masks/val}
    classes: {bed: 1, books: 2, ceiling: 3, chair: 4, floor: 5, furniture: 6, objects: 7, picture: 8, sofa: 9, table: 10, tv: 11, wall: 12, window: 13}
    ignore: [0]
model: {backbone: resnet18.a1_in1k, frozen: false, head: deeplab, short_side: 96}
batch: 8
augment: {crop: 80, aspect: 1.33, scale: [0.85, 1.3]}
optimiser: {name: adamw, lr: 2e-4, head_lr: 1e-3, weight_decay: 5e-4, warmup: 20}
predict: {flip: false, refine: false}
train: {steps: 1, checkpoint_every: 10000}
experiments:
  rooms:
    source: idda
    target: nyuv2
    grid: {method: joint, shots: 50, pretrain.steps: [4000, 2000, 1000, 500], seed: [0, 1]}
  streets:
    source: idda
    target: camvid
    grid: {method: source_only, pretrain.steps: [4000, 2000, 1000]}
