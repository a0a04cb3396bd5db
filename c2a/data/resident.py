"""Holds a small pack in memory: reading windows through HDF5 takes a tenth of the default recipe's step."""

from collections.abc import Iterable
from typing import Any

from c2a.data.packs import Pack

MOST_BYTES = 700_000_000


class OnDisk:
    def __init__(self, pack: Pack) -> None:
        self.pack = pack

    def __getitem__(self, name: str) -> Any:
        return self.pack.lazy(name)


def open_arrays(pack: Pack, names: Iterable[str]) -> dict[str, Any] | OnDisk:
    """By name, something that slices like an array."""
    return {name: pack[name] for name in names} if pack.path.stat().st_size <= MOST_BYTES else OnDisk(pack)
