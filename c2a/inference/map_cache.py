"""Maps that were computed before, found by image content, so that a frozen encoder sees each image once."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from c2a.config.sections import Encoding
from c2a.data.packs import Pack, write_pack
from c2a.data.views import render_view
from c2a.hashing import digest
from c2a.inference.maps import Mapper
from c2a.job import STAMP, STORE, SUGGESTED
from c2a.models.encoders import build_encoder
from c2a.source import code_digest


class MapCache:
    def __init__(
        self, model: dict[str, Any], precision: str, weights: str | None = None, mapper: Mapper | None = None
    ) -> None:
        """`model` has a weights file's hash where `weights` has its path."""
        self.model = Encoding.model_validate(
            {key: model[key] for key in Encoding.model_fields} | {"weights": weights}
        )
        self.precision = precision
        if mapper:
            self.mapper = mapper
        self.marker = digest([model, precision, code_digest(__name__, "c2a.data.images")]) + ".encoding"
        self.known: dict[str, Pack] = {}
        for marker in (*STORE.glob(f"*/*/{self.marker}"), *SUGGESTED.glob(f"*/{self.marker}")):
            if marker.is_relative_to(SUGGESTED) or marker.with_name(STAMP).exists():
                self.include(marker.parent)

    def include(self, folder: Path) -> None:
        pack = Pack(folder)
        self.known |= dict.fromkeys(pack.names, pack)

    def write(self, folder: Path, maps: Iterable[tuple[str, np.ndarray]]) -> None:
        write_pack(folder, maps)
        (folder / self.marker).touch()

    @cached_property
    def mapper(self) -> Mapper:
        return Mapper(build_encoder(self.model, frozen=True), self.precision)

    def get(self, view: str, image: Callable[[], np.ndarray]) -> np.ndarray:
        if view in self.known:
            return self.known[view][view]
        return self.mapper(render_view(image(), view)).cpu().numpy()
