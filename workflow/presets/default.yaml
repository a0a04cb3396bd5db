# yaml-language-server: $schema=params.schema.json
# Put your images in data/mine/images, and masks of the same names for some of them in data/mine/masks.
datasets:
  mine:
    format: folder
    root: data/mine
    train: {images: images, masks: masks}
    # val: {images: val/images, masks: val/masks}   # without it, a fifth of the labels gives the score
    classes:           # yours go here, each with its value in the masks: a number, or a "#RRGGBB" in quotes
      background: 0
      object: 255
    ignore: []         # mask values that mean "not labelled"
experiments:
  mine:
    target: mine
    grid:
      method: [recommended]
      shots: [all]
      seed: [0]
