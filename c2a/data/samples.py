"""An image and its labels: where they lie, and what they hold."""

from typing import NamedTuple


class Sample(NamedTuple):
    """`image` and `mask` are paths, or a file's path and after `::` a place in it."""

    name: str
    image: str
    mask: str | None


class Record(NamedTuple):
    """`image` and `mask` are content hashes. `classes` are those in the mask, if a hold-out needs them."""

    name: str
    image: str
    mask: str | None
    thumbnail: str = ""
    classes: tuple[int, ...] = ()
