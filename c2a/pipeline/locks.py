"""Locks that end with their process, so that a kill leaves nothing to unlock."""

import fcntl
from typing import IO

from c2a.errors import UserError
from c2a.job import STATE


def lock(name: str, wait: bool = False) -> IO[str]:
    """It is held until the file is closed."""
    path = STATE / "locks" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if not (STATE / ".gitignore").exists():  # packs hold the user's images
        (STATE / ".gitignore").write_text("*\n")
    file = path.open("w")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        file.close()
        raise UserError("another snakemake is running in this project. Wait for it, or stop it.") from None
    return file
