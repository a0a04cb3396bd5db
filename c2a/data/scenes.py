"""Small drawn scenes in three domains: clean streets, the same through a poor camera, and rooms."""

import random
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 96, 64
STREET = {
    "sky": (120, 170, 230),
    "road": (90, 90, 95),
    "building": (170, 130, 110),
    "tree": (50, 140, 60),
    "car": (200, 40, 50),
}
ROOM = {"wall": (215, 205, 180), "floor": (130, 90, 55), "window": (150, 200, 240), "sofa": (70, 80, 160)}
CLASSES = {"streets": STREET, "dashcam": STREET, "rooms": ROOM}


def draw_scene(domain: str, seed: str) -> tuple[Image.Image, Image.Image]:
    chance = random.Random(seed)
    mask = Image.new("L", (WIDTH, HEIGHT))
    pen = ImageDraw.Draw(mask)
    horizon = chance.randint(30, 44)
    pen.rectangle((0, horizon, WIDTH, HEIGHT), fill=1)

    def box(bottom: int) -> tuple[int, int, int, int]:
        left = chance.randint(-8, WIDTH - 20)
        return left, bottom - chance.randint(14, 24), left + chance.randint(20, 38), bottom

    if domain == "rooms":
        pen.rectangle(box(horizon - 8), fill=2)
        pen.rounded_rectangle(box(horizon + 14), radius=5, fill=3)
    else:
        pen.rectangle(box(horizon), fill=2)
        pen.ellipse(box(horizon), fill=3)
        pen.rounded_rectangle(box(horizon + 20), radius=5, fill=4)
    colours = [[level + chance.randint(-35, 35) for level in rgb] for rgb in CLASSES[domain].values()]
    pixels = np.array(colours)[np.asarray(mask)]
    noise = np.frombuffer(chance.randbytes(pixels.size), np.uint8).reshape(pixels.shape).astype(int) - 128
    pixels = pixels * 2 // 3 + (30, 20, 0) + noise // 4 if domain == "dashcam" else pixels + noise // 10
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), mask


def write_scenes(root: Path, domain: str, counts: dict[str, int]) -> None:
    for split, count in counts.items():
        for number in range(count):
            pictures = draw_scene(domain, f"{domain}/{split}/{number}")
            for kind, picture in zip(("images", "masks"), pictures, strict=True):
                (root / kind / split).mkdir(parents=True, exist_ok=True)
                # Unlike PNG, BMP has the same bytes on every machine, so shared results keep their keys.
                picture.save(root / kind / split / f"{number:03}.bmp")
