# The seven targets on which the default recipe is measured. benchmarks/peers.py reads them too.
datasets:
  alloy:
    root: data/alloy
    train: &train {images: images/train, masks: masks/train}
    val: &val {images: images/val, masks: masks/val}
    classes: {matrix: 0, secondary: 1, tertiary: 2}
  cracks: {root: data/cracks, train: *train, val: *val, classes: {pavement: 0, crack: 1}}
  membranes: {root: data/membranes, train: *train, val: *val, classes: {cell: 0, membrane: 1}}
  weeds: {root: data/weeds, train: *train, val: *val, classes: {soil: 0, crop: 1, weed: 2}}
  nyuv2:
    root: data/nyuv2
    train: *train
    val: *val
    classes: {bed: 1, books: 2, ceiling: 3, chair: 4, floor: 5, furniture: 6, objects: 7, picture: 8, sofa: 9, table: 10, tv: 11, wall: 12, window: 13}
    ignore: [0]
  camvid:
    root: data/camvid
    train: *train
    val: *val
    classes: {sky: 0, building: 1, pole: 2, road: 3, pavement: 4, tree: 5, sign: 6, fence: 7, car: 8, pedestrian: 9, bicyclist: 10}
    ignore: [11]
  aerial:
    root: data/aerial
    train: {images: 'Tile [12]/images', masks: 'Tile [12]/masks'}
    val: {images: Tile 3/images, masks: Tile 3/masks}
    classes: {building: '#3C1098', land: '#8429F6', road: '#6EC1E4', vegetation: '#FEDD3A', water: '#E2A929'}
    ignore: ['#9B9B9B']
experiments:
  alloy: {target: alloy, grid: {shots: 4, seed: &seeds [0, 1, 2]}}
  cracks: {target: cracks, grid: {shots: 10, seed: *seeds}}
  membranes: {target: membranes, grid: {shots: 5, seed: *seeds}}
  weeds: {target: weeds, grid: {shots: 10, seed: *seeds}}
  nyuv2: {target: nyuv2, grid: {shots: 50, seed: *seeds}}
  camvid: {target: camvid, grid: {shots: 10, seed: *seeds}}
  aerial: {target: aerial, grid: {shots: all, seed: *seeds}}
