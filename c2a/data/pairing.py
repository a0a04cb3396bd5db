"""Which image a mask belongs to, by their names."""

import os
import re
from collections.abc import Iterable
from functools import cached_property

from c2a.data.files import words

USUAL_SUFFIXES = ("_mask", "-mask", "_label", "_labels", "_seg", "_gt")
MASK_WORD = re.compile(
    r"masks?|labell?(s|ed)?|lbls?|annot(s|ations?|ated)?|anns?|gts?|(ground)?truths?|ground|seg(s|ments?|mentations?|mented|maps?)?|manual|targets?"
)
IMAGE_WORD = re.compile(
    r"(jpeg)?images?|ima?gs?|photos?|pictures?|frames?|raw|originals?|inputs?|rgb|sat|volume"
)


def role_of(name: str) -> str | None:
    """`image` or `mask`, as the last part of a relative path that says one and not the other."""
    for part in reversed(name.split("/")):
        is_mask, is_image = (any(map(each.fullmatch, words(part))) for each in (MASK_WORD, IMAGE_WORD))
        if is_mask or is_image:
            return None if is_mask and is_image else "mask" if is_mask else "image"
    return None


def has_mask_word(name: str) -> bool:
    return any(map(MASK_WORD.fullmatch, words(os.path.splitext(os.path.basename(name))[0])))


def plain_name(name: str) -> str:
    """Alike for image_01.jpg and mask_01.png, and for 21_training.tif and 21_manual1.gif."""
    folder, file = os.path.split(os.path.splitext(name)[0])
    file = re.sub("_leftImg8bit|_gtFine_[A-Za-z]+", "", file)  # other datasets borrow Cityscapes' names
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=manual)\d\b", " ", file).lower()
    kept = (
        word
        for word in re.findall(r"[^\W\d_]+|\d+", spaced)
        if not (MASK_WORD.fullmatch(word) or IMAGE_WORD.fullmatch(word) or word == "training")
    )
    return os.path.join(folder, " ".join(kept))


def suffixes_of(stem: str) -> list[str]:
    """Each ending that starts at a separator, the shortest first."""
    file = os.path.basename(stem)
    return [file[match.start() :] for match in re.finditer("[ _.-]", file)][::-1]


class ImageNames:
    """`suffix` is what a mask's name adds. By default the usual ones are tried, with `any_suffix` all."""

    def __init__(self, names: Iterable[str], suffix: str | None, any_suffix: bool = False) -> None:
        self.names, self.suffix, self.any_suffix = list(names), suffix, any_suffix
        self.by_stem = {name: [name] for name in self.names}  # a.jpg.png is a mask of a.jpg
        for name in self.names:
            self.by_stem.setdefault(os.path.splitext(name)[0], []).append(name)

    @cached_property
    def by_plain_name(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.names:
            found.setdefault(plain_name(name), []).append(name)
        return found

    def owners(self, mask: str) -> list[str]:
        stem = os.path.splitext(mask)[0]
        if self.suffix is None and stem in self.by_stem:
            return self.by_stem[stem]
        if self.suffix is not None:  # it may end in the extension
            stems = [each.removesuffix(self.suffix) for each in (stem, mask) if each.endswith(self.suffix)]
        else:
            stems = [
                stem.removesuffix(each)
                for each in ("", *(suffixes_of(stem) if self.any_suffix else USUAL_SUFFIXES))
            ]
        found = next((self.by_stem[each] for each in stems if each in self.by_stem), [])
        return found or (self.by_plain_name.get(plain_name(stems[0]), []) if stems else [])
