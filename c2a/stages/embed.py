"""`embed` and `embed_shots`: a frozen encoder's maps of a pack of images."""

from pathlib import Path

from c2a.data.packs import Pack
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
    names = sorted(names, key=lambda name: images.lazy(name).shape)  # so that they come in batches
    views = [name + view for name in names for view in config.views]
    cache.write(out, track(cache.get(views, images.__getitem__), runtime.title, len(views)))
