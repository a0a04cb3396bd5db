"""Finds the maps that earlier jobs and `c2a suggest` left in the project's cache."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from c2a.config.sections import Encoding
from c2a.data.packs import write_pack
from c2a.hashing import digest
from c2a.inference.map_cache import MapCache
from c2a.inference.maps import Mapper
from c2a.job import STAMP, STORE, SUGGESTED
from c2a.models.encoders import build_encoder
from c2a.source import code_digest


class StoredMaps(MapCache):
    def __init__(
        self, model: dict[str, Any], precision: str, weights: str | None = None, mapper: Mapper | None = None
    ) -> None:
        """`model` has a weights file's hash where `weights` has its path."""
        self.model = Encoding.model_validate(
            {key: model[key] for key in Encoding.model_fields} | {"weights": weights}
        )
        self.marker = digest([model, precision, code_digest(__name__, "c2a.data.images")]) + ".encoding"
        finished = [each for each in STORE.glob(f"*/*/{self.marker}") if each.with_name(STAMP).exists()]
        super().__init__(
            lambda: mapper or Mapper(build_encoder(self.model, frozen=True), precision),
            [marker.parent for marker in (*finished, *SUGGESTED.glob(f"*/{self.marker}"))],
        )

    def write(self, folder: Path, maps: Iterable[tuple[str, np.ndarray]]) -> None:
        write_pack(folder, maps)
        (folder / self.marker).touch()
