"""Finds the maps that earlier jobs and `c2a suggest` left in the project's cache."""

from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np

from c2a.data.packs import write_pack
from c2a.hashing import Hashes, digest
from c2a.inference.map_cache import MapCache
from c2a.inference.maps import Mapper
from c2a.job import HASHES, STORE, SUGGESTED
from c2a.source import code_digest
from c2a.stages.specs import EmbedConfig
from c2a.stamps import verified


class StoredMaps(MapCache):
    def __init__(self, config: EmbedConfig, build_mapper: Callable[[], Mapper]) -> None:
        """Each pack of maps lies beside a file that is named after all that decides an image's map."""
        self.config = config
        settings = config.model_dump(mode="json", exclude={"views", "to_score"})
        self.marker = digest([settings, code_digest(__name__, "c2a.stages.pack_images")]) + ".encoding"
        hashes = Hashes(HASHES)
        stored = [each for each in STORE.glob(f"*/*/{self.marker}") if verified(each.parent, hashes)]
        markers = [*stored, *SUGGESTED.glob(f"*/{self.marker}")]
        super().__init__(build_mapper, [each.parent for each in markers])

    def write(self, folder: Path, maps: Iterable[tuple[str, np.ndarray]]) -> None:
        write_pack(folder, maps)
        (folder / self.marker).touch()
