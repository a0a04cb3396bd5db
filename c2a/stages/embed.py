"""`embed`: a frozen encoder's maps of a pack of images."""

from functools import partial
from pathlib import Path

from c2a.data.packs import Pack
from c2a.data.views import image_of
from c2a.job import Job
from c2a.progress import track
from c2a.stages.stored_maps import StoredMaps


def run(job: Job, folder: Path) -> None:
    images = Pack(job.parent("images"))
    cache = StoredMaps(job.settings["model"], job.settings["precision"], job.local["weights"])
    names = images.names
    if job.settings["to_score"]:  # an image that is predicted in tiles has no use for a map of the whole
        names = [name for name in names if not cache.mapper.tiling.cuts(images[name].shape)]
    views = [name + view for name in names for view in job.settings["views"]]
    maps = ((view, cache.get(view, partial(images.__getitem__, image_of(view)))) for view in views)
    cache.write(folder, track(maps, job.local["title"], len(views)))
