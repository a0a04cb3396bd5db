"""Part of `prepare`: the shots of a run with `pick: suggest`."""

from pathlib import Path

from c2a.data.packs import Pack, write_pack
from c2a.inference.suggest import choose
from c2a.job import Job


def run(job: Job, folder: Path) -> None:
    maps = Pack(job.parent("maps"))
    chosen = choose(maps.__getitem__, maps.names, **job.settings)
    write_pack(folder, [], lambda: {"images": chosen})
