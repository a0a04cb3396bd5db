"""Images whose channels are files of their own, which nnU-Net names CASE_0000, CASE_0001 and so on."""

import os
from contextlib import suppress
from itertools import count, takewhile

import numpy as np

from c2a.data.files import split_place
from c2a.data.images import read_values, tiff_layout
from c2a.errors import UserError


def channel_places(place: str) -> list[str]:
    """The same part of each channel's file, if this is the first. Any other place stands alone."""
    path = split_place(place)[0]
    stem, extension = os.path.splitext(path)
    if not stem.endswith("_0000"):
        return [place]
    paths = takewhile(os.path.exists, (f"{stem[:-4]}{number:04}{extension}" for number in count()))
    return [each + place.removeprefix(path) for each in paths] or [place]


def is_one_channel(path: str) -> bool:
    """Numbered files that each hold several bands are a series of images, and not one."""
    with suppress(UserError):
        if layout := tiff_layout(path):
            is_nnunets = os.path.basename(os.path.dirname(path)) in ("imagesTr", "imagesTs")
            return layout.bands == 1 and (len(layout.pages) == 1 or is_nnunets)
        return read_values(path, rough=True).shape[2] == 1
    return False


def read_channels(place: str) -> np.ndarray:
    channels = [read_values(each) for each in channel_places(place)]
    if len({each.shape[:2] for each in channels}) > 1:
        raise UserError(f"the channels of {place} differ in size. Export them again.")
    return np.concatenate([each[..., :1] for each in channels], 2) if channels[1:] else channels[0]
