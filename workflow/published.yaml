# Scores that the papers print, by preset. `run` holds what the run changes in that preset's settings.
# Two printed means disagree with their own rows, and are kept as printed: fine-tuning from GTA5 at 200 labels
# (29.46; its row averages 30.10) and round 0 from SYNTHIA (25.02; its row averages 27.26).
# `unstated` is an mIoU from SYNTHIA for which the paper's table does not say over which classes it is taken.
c2a:
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: target_only, shots: 50}
    scores: {miou: 22.62}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: target_only, shots: 200}
    scores: {miou: 30.43, pixel_accuracy: 65.02, iou: [36.47, 9.25, 27.15, 45.0, 71.13, 25.21, 6.76, 22.88, 25.86, 36.13, 0.0, 58.55, 31.16]}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: target_only, shots: 500}
    scores: {miou: 36.62}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: target_only, shots: 1500}
    scores: {miou: 43.17}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: finetune, shots: 50}
    scores: {miou: 21.44}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: finetune, shots: 200}
    scores: {miou: 29.46, pixel_accuracy: 64.6, iou: [29.46, 8.09, 33.71, 44.33, 70.89, 23.75, 9.06, 25.4, 24.3, 35.76, 0.0, 61.05, 25.5]}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: finetune, shots: 500}
    scores: {miou: 34.84}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: finetune, shots: 1500}
    scores: {miou: 44.1}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: adaptseg, shots: 50}
    scores: {miou: 25.2}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: adaptseg, shots: 200}
    scores: {miou: 32.51}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: adaptseg, shots: 500}
    scores: {miou: 36.9}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: adaptseg, shots: 1500}
    scores: {miou: 43.83}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: let, shots: 50}
    scores: {miou: 25.19}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: let, shots: 200}
    scores: {miou: 32.44}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: let, shots: 500}
    scores: {miou: 35.87}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: let, shots: 1500}
    scores: {miou: 42.96}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: univseg, shots: 50}
    scores: {miou: 22.21}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: univseg, shots: 200}
    scores: {miou: 31.32}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: univseg, shots: 500}
    scores: {miou: 36.08}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: univseg, shots: 1500}
    scores: {miou: 42.1}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: advsemiseg, shots: 50}
    scores: {miou: 24.72}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: advsemiseg, shots: 200}
    scores: {miou: 33.22}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: advsemiseg, shots: 500}
    scores: {miou: 38.46}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: advsemiseg, shots: 1500}
    scores: {miou: 45.1}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: c2a, shots: 50, methods.c2a.lambda_c: 0}
    scores: {miou: 24.1}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: c2a, shots: 200, methods.c2a.lambda_c: 0}
    scores: {miou: 32.22}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: c2a, shots: 500, methods.c2a.lambda_c: 0}
    scores: {miou: 35.89}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: c2a, shots: 1500, methods.c2a.lambda_c: 0}
    scores: {miou: 43.08}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: c2a, shots: 50}
    scores: {miou: 25.98, miou_margin: 0.03}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: c2a, shots: 200}
    scores: {miou: 33.37, miou_margin: 0.07, pixel_accuracy: 66.71, iou: [40.75, 12.8, 37.77, 46.73, 75.7, 25.56, 9.52, 23.3, 30.33, 36.5, 0.0, 61.51, 33.42]}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: c2a, shots: 500}
    scores: {miou: 37.41, miou_margin: 0.04}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: c2a, shots: 1500}
    scores: {miou: 43.16, miou_margin: 0.03}
  - run: {source: synthia, bridge: cityscapes, target: sunrgbd, method: finetune, shots: 200}
    scores: {miou: 30.46, pixel_accuracy: 65.08, iou: [31.87, 9.76, 34.98, 43.89, 71.44, 25.67, 7.76, 15.74, 24.44, 36.12, 0.0, 61.3, 32.98]}
  - run: {source: synthia, bridge: cityscapes, target: sunrgbd, method: c2a, shots: 200}
    scores: {miou: 33.68, pixel_accuracy: 67.37, iou: [40.84, 14.32, 36.39, 47.76, 73.33, 25.95, 12.11, 19.26, 31.16, 39.98, 0.0, 63.92, 32.77]}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: c2a, shots: 50, split: 0}
    scores: {miou: 25.98, miou_margin: 0.03}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: c2a, shots: 50, split: 0, methods.c2a.kl_weight: 0}
    scores: {miou: 24.24}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: c2a, shots: 50, split: 0, methods.c2a.cluster_weight: 0}
    scores: {miou: 23.32}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: c2a, shots: 50, split: 0, methods.c2a.kl_weight: 0, methods.c2a.cluster_weight: 0}
    scores: {miou: 24.1}
  - run: {source: gta5, bridge: null, target: sunrgbd, method: c2a, shots: 50, split: 0}
    scores: {miou: 25.0}
  - run: {source: gta5, bridge: cityscapes, target: sunrgbd, method: c2a, shots: 200, split: 0}
    scores: {miou: 33.37, miou_margin: 0.07}
  - run: {source: gta5, bridge: null, target: sunrgbd, method: c2a, shots: 200, split: 0}
    scores: {miou: 33.5}
  - run: {source: gta5, bridge: cityscapes, target: scenenet, method: target_only, centres.clusters: 10}
    scores: {test: {sunrgbd: 14.09, nyuv2: 15.05}}
  - run: {source: gta5, bridge: cityscapes, target: scenenet, method: joint, centres.clusters: 10}
    scores: {test: {sunrgbd: 16.99, nyuv2: 18.39}}
  - run: {source: gta5, bridge: cityscapes, target: scenenet, method: c2a, centres.clusters: 5}
    scores: {test: {sunrgbd: 21.64, nyuv2: 22.06}}
  - run: {source: gta5, bridge: cityscapes, target: scenenet, method: c2a, centres.clusters: 10}
    scores: {test: {sunrgbd: 21.89, nyuv2: 20.27}}
  - run: {source: gta5, bridge: cityscapes, target: scenenet, method: c2a, centres.clusters: 20}
    scores: {test: {sunrgbd: 22.79, nyuv2: 23.08}}
pixda:
  - run: {source: gta5, target: cityscapes, method: pixda, shots_per_group: 1, methods.pixda.lambda_adv: 1}
    scores: {miou: 49.23}
  - run: {source: synthia, target: cityscapes, method: pixda, shots_per_group: 1, methods.pixda.lambda_adv: 1}
    scores: {unstated: 55.92}
  - run: {source: gta5, target: cityscapes, method: pixda, shots_per_group: 1, methods.pixda.lambda_adv: 0.1}
    scores: {miou: 51.16}
  - run: {source: synthia, target: cityscapes, method: pixda, shots_per_group: 1, methods.pixda.lambda_adv: 0.1}
    scores: {unstated: 54.51}
  - run: {source: gta5, target: cityscapes, method: pixda, shots_per_group: 1, methods.pixda.lambda_adv: 0.01}
    scores: {miou: 50.59}
  - run: {source: synthia, target: cityscapes, method: pixda, shots_per_group: 1, methods.pixda.lambda_adv: 0.01}
    scores: {unstated: 53.38}
  - run: {source: gta5, target: cityscapes, method: pixda, shots_per_group: 1, methods.pixda.lambda_adv: 0.001}
    scores: {miou: 49.05}
  - run: {source: synthia, target: cityscapes, method: pixda, shots_per_group: 1, methods.pixda.lambda_adv: 0.001}
    scores: {unstated: 53.74}
  - run: {source: gta5, target: cityscapes, method: pixadv_uda, train.steps: 30000, methods.pixadv_uda: {rounds: 0, adversarial: bce, lambda_adv: 0.1}}
    scores: {miou: 32.35, iou: [87.41, 40.47, 74.94, 20.5, 25.81, 30.12, 29.82, 20.61, 56.7, 27.13, 35.41, 44.33, 8.05, 59.03, 16.26, 5.15, 10.28, 20.97, 1.64]}
  - run: {source: gta5, target: cityscapes, method: pixadv_uda, train.steps: 30000, methods.pixadv_uda: {rounds: 1, adversarial: bce, lambda_adv: 0.1}}
    scores: {miou: 35.76, iou: [89.99, 46.05, 77.48, 21.31, 28.14, 30.7, 33.63, 23.67, 69.71, 29.25, 46.19, 48.35, 7.63, 60.91, 17.9, 10.49, 15.4, 21.43, 1.28]}
  - run: {source: gta5, target: cityscapes, method: pixadv_uda, train.steps: 30000, methods.pixadv_uda: {rounds: 1, adversarial: pixadv, lambda_adv: 0.1}}
    scores: {miou: 36.94, iou: [90.91, 46.35, 78.2, 19.56, 29.02, 32.78, 34.37, 24.77, 71.07, 29.96, 48.75, 51.09, 10.58, 62.65, 18.46, 9.34, 16.25, 24.48, 3.34]}
  - run: {source: gta5, target: cityscapes, method: pixadv_uda, train.steps: 30000, methods.pixadv_uda: {rounds: 2, adversarial: bce, lambda_adv: 0.1}}
    scores: {miou: 36.48, iou: [89.47, 45.62, 77.63, 18.98, 26.27, 31.24, 34.24, 25.89, 72.36, 27.51, 49.28, 49.19, 7.53, 62.46, 20.48, 15.1, 16.74, 21.83, 1.37]}
  - run: {source: gta5, target: cityscapes, method: pixadv_uda, train.steps: 30000, methods.pixadv_uda: {rounds: 2, adversarial: pixadv, lambda_adv: 0.1}}
    scores: {miou: 37.66, iou: [89.3, 45.98, 78.65, 19.82, 27.45, 32.35, 32.9, 27.8, 74.3, 28.08, 54.96, 52.58, 10.43, 63.3, 20.12, 14.76, 14.87, 22.92, 5.01]}
  - run: {source: synthia, target: cityscapes, method: pixadv_uda, train.steps: 30000, methods.pixadv_uda: {rounds: 0, adversarial: bce, lambda_adv: 1}}
    scores: {miou_16: 25.02, iou: [59.13, 25.74, 75.98, 4.98, 0.02, 18.39, 2.56, 9.06, 59.63, null, 60.8, 20.89, 6.2, 54.48, null, 24.23, null, 2.05, 11.99]}
  - run: {source: synthia, target: cityscapes, method: pixadv_uda, train.steps: 30000, methods.pixadv_uda: {rounds: 1, adversarial: bce, lambda_adv: 1}}
    scores: {miou_16: 28.72, iou: [58.35, 26.02, 76.44, 5.66, 0.03, 18.77, 3.58, 19.71, 62.52, null, 67.77, 19.36, 5.23, 52.36, null, 27.82, null, 1.66, 14.26]}
  - run: {source: synthia, target: cityscapes, method: pixadv_uda, train.steps: 30000, methods.pixadv_uda: {rounds: 1, adversarial: pixadv, lambda_adv: 1}}
    scores: {miou_16: 29.6, iou: [59.24, 27.35, 76.28, 6.9, 0.06, 22.17, 5.56, 13.24, 62.61, null, 68.68, 19.87, 5.14, 55.19, null, 26.44, null, 1.82, 22.97]}
  - run: {source: synthia, target: cityscapes, method: pixadv_uda, train.steps: 30000, methods.pixadv_uda: {rounds: 2, adversarial: bce, lambda_adv: 1}}
    scores: {miou_16: 28.17, iou: [57.6, 25.32, 75.9, 5.15, 0.02, 18.57, 3.37, 9.38, 62.66, null, 71.58, 19.25, 5.07, 50.4, null, 29.64, null, 1.91, 14.93]}
  - run: {source: synthia, target: cityscapes, method: pixadv_uda, train.steps: 30000, methods.pixadv_uda: {rounds: 2, adversarial: pixadv, lambda_adv: 1}}
    scores: {miou_16: 30.24, iou: [59.25, 27.3, 75.41, 6.43, 0.05, 22.43, 7.62, 14.55, 62.4, null, 72.16, 19.44, 4.96, 55.58, null, 27.73, null, 2.46, 26.11]}
