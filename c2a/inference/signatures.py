"""Each predicted file is signed, so that one that somebody has corrected is never written over."""

import json
import zipfile
import zlib
from pathlib import Path

import numpy as np

from c2a.data.images import opened
from c2a.errors import UserError
from c2a.hashing import digest, file_digest

SIGNATURE = "c2a prediction"


def signature(labels: np.ndarray) -> str:
    return f"{SIGNATURE} {zlib.crc32(labels.tobytes())}"


def is_ours(path: Path) -> bool:
    """An earlier prediction that nobody has corrected since. Anything else may be someone's labels."""
    try:
        if path.suffix == ".json":
            document = json.loads(path.read_bytes())
            return document[SIGNATURE] == digest(document["shapes"])
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                return archive.comment == archive_signature(archive)
        with opened(path) as picture:
            if picture.format == "JPEG":
                return picture.info.get("comment") == SIGNATURE.encode()
            return picture.info.get("Comment") == signature(np.asarray(picture))
    except (UserError, ValueError, KeyError, TypeError, zipfile.BadZipFile):
        return False


def archive_signature(archive: zipfile.ZipFile) -> bytes:
    return f"{SIGNATURE} {digest([(entry.filename, entry.CRC) for entry in archive.infolist()])}".encode()


def may_replace(file: Path, source: str) -> bool:
    return is_ours(file) or file_digest(file) == file_digest(source)
