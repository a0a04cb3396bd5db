"""`embed` and `embed_shots`: a frozen encoder's maps of a pack of images."""

from functools import partial
from pathlib import Path

from c2a.data.packs import Pack
from c2a.data.views import image_of
from c2a.inference.maps import Mapper
from c2a.models.encoders import build_encoder
from c2a.progress import track
from c2a.stages.specs import EmbedConfig, EmbedInputs, Runtime
from c2a.stages.stored_maps import StoredMaps


def run(config: EmbedConfig, inputs: EmbedInputs, runtime: Runtime, out: Path) -> None:
    images, model = Pack(inputs.images), config.model.model_copy(update={"weights": runtime.weights})
    cache = StoredMaps(config, lambda: Mapper(build_encoder(model, frozen=True), config.precision))
    names = images.names
    if config.to_score:  # an image that is predicted in tiles has no use for a map of the whole
        names = [name for name in names if not cache.mapper.tiling.cuts(images.lazy(name).shape)]
    views = [name + view for name in names for view in config.views]
    maps = ((view, cache.get(view, partial(images.__getitem__, image_of(view)))) for view in views)
    cache.write(out, track(maps, runtime.title, len(views)))
