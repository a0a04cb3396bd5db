"""Pictures of a prediction beside its truth."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageOps

from c2a.data.masks import VOID
from c2a.data.palette import paint

PANEL, GAP = (400, 340), 4
MISSED, FALSE, CONFUSED = "#0072B2", "#D55E00", "#F0E442"


def panel(picture: Image.Image) -> Image.Image:
    return ImageOps.contain(picture.convert("RGB"), PANEL, Image.Resampling.BILINEAR)


def side_by_side(pictures: Sequence[Image.Image]) -> Image.Image:
    panels = list(map(panel, pictures))
    sheet = Image.new("RGB", (len(panels) * (panels[0].width + GAP) - GAP, panels[0].height), "white")
    for position, each in enumerate(panels):
        sheet.paste(each, (position * (panels[0].width + GAP), 0))
    return sheet


def error_legend(background: int | None) -> dict[str, str]:
    if background is None:
        return {FALSE: "wrong"}
    return {MISSED: "missed", FALSE: "found where there is nothing", CONFUSED: "taken for another class"}


def errors(
    image: np.ndarray, truth: np.ndarray, predicted: np.ndarray, background: int | None
) -> Image.Image:
    """The wrong pixels over a pale image. Each shows at the panel's size, however thin it is."""
    pale = panel(Image.fromarray(image)).convert("L").point(lambda level: 150 + level * 0.4).convert("RGB")
    wrong = (truth != predicted) & (truth != VOID)
    if background is None:
        kinds = {FALSE: wrong}
    else:
        kinds = {
            CONFUSED: wrong,
            FALSE: wrong & (truth == background),
            MISSED: wrong & (predicted == background),
        }
    for colour, where in kinds.items():
        cover = Image.fromarray(where).convert("L").resize(pale.size, Image.Resampling.BOX)
        pale.paste(colour, mask=cover.point(lambda level: min(4 * level, 255)))
    return pale


def comparison(
    image: np.ndarray, truth: np.ndarray, predicted: np.ndarray, colours: list[str], background: int | None
) -> list[Image.Image]:
    """The image, its truth, the prediction and the errors."""
    masks = [panel(paint(each, colours)) for each in (truth, predicted)]
    return [panel(Image.fromarray(image)), *masks, errors(image, truth, predicted, background)]
