"""Networks so small that a step takes a moment."""

RESNET = {
    "backbone": "test_resnet",
    "pretrained": False,
    "frozen": False,
    "head": "deeplab",
    "short_side": 48,
}
VIT = {"backbone": "test_vit", "pretrained": False, "frozen": True, "head": "mixer", "short_side": 64}
