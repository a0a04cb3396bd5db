"""Maps that were computed before, found by image content, so that a frozen encoder sees each image once."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from c2a.data.packs import Pack
from c2a.data.parallel import parallel_map
from c2a.data.views import image_of, render_view
from c2a.inference.maps import Mapper


class MapCache:
    def __init__(self, build_mapper: Callable[[], Mapper], folders: Iterable[Path]) -> None:
        """`folders` hold packs of this encoder's maps. It is built only if some map is in none of them."""
        self.build_mapper = build_mapper
        self.known: dict[str, Pack] = {}
        for folder in folders:
            self.include(folder)

    def include(self, folder: Path) -> None:
        pack = Pack(folder)
        self.known |= dict.fromkeys(pack.names, pack)

    @cached_property
    def mapper(self) -> Mapper:
        return self.build_mapper()

    def get(self, views: list[str], image: Callable[[str], np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
        """Each view with its maps, in order."""
        missing = [view for view in views if view not in self.known]
        images = parallel_map(lambda view: (render_view(image(image_of(view)), view), view), missing)
        fresh = self.mapper.named(images, len(missing)) if missing else iter(())
        return ((view, self.known[view][view]) if view in self.known else next(fresh) for view in views)
