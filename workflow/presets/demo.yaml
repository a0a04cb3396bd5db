# yaml-language-server: $schema=params.schema.json
# Cluster-to-Adapt and its baselines on drawn scenes. It shows the machinery, not the accuracy.
datasets:
  streets: {format: demo, scene: streets, root: data/demo/streets}
  dashcam: {format: demo, scene: dashcam, root: data/demo/dashcam}
  rooms: {format: demo, scene: rooms, root: data/demo/rooms}
model: {backbone: test_resnet, pretrained: false, frozen: false, head: deeplab, short_side: 64}
batch: 2
augment: {crop: 64, scale: [0.8, 1.3]}
optimiser: {name: adamw, lr: 1e-3, head_lr: 1e-3, weight_decay: 5e-4, warmup: 10}
predict: {flip: false, refine: false}
pretrain: {steps: 100}
features: {cells: 4000}
centres: {clusters: 10}
train: {steps: 100, checkpoint_every: 50}
methods:
  c2a: {temperature: 1.0}
experiments:
  few_shot:
    source: streets
    bridge: dashcam
    target: rooms
    grid:
      method: [target_only, finetune, joint, c2a]
      shots: [5]
      seed: [0, 1]
