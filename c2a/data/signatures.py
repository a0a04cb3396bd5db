"""Each predicted file is signed with a hash of its content, which tells a draft from someone's correction."""

import json
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from c2a.data.files import HEADER_BYTES, SIGNATURE, is_signed
from c2a.data.images import opened
from c2a.errors import UserError
from c2a.hashing import digest

UNSIGNED = f"{SIGNATURE} --------"  # what a JPEG or TIFF holds until `sign` fills it in
DRAFT_FLAGS = {"accepted": False}  # labelme shows this as a box to tick
DRAFT_KEYS = {"version", "flags", "shapes", "imagePath", "imageData", "imageHeight", "imageWidth", SIGNATURE}


def mask_signature(pixels: np.ndarray) -> str:
    return f"{SIGNATURE} {zlib.crc32(pixels.tobytes())}"


def archive_signature(archive: zipfile.ZipFile) -> bytes:
    return f"{SIGNATURE} {digest([(entry.filename, entry.CRC) for entry in archive.infolist()])}".encode()


def checksums(path: Path) -> tuple[int, bytes, bytes]:
    """Where the file's checksum lies, what stands there, and what should."""
    with open(path, "rb") as file:
        header = file.read(HEADER_BYTES)
        if not (match := re.search(f"{SIGNATURE} ([-0-9a-f]{{8}})".encode(), header)):
            raise ValueError("it has no signature")
        checksum = zlib.crc32(header[: match.start(1)] + header[match.end(1) :])
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return match.start(1), match[1], b"%08x" % checksum


def sign(path: Path) -> None:
    offset, _, checksum = checksums(path)
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(checksum)


def is_draft_document(document: dict[str, Any]) -> bool:
    """Of a labelme file."""
    is_plain = document.keys() == DRAFT_KEYS and document["flags"] in ({}, DRAFT_FLAGS)
    return is_plain and document[SIGNATURE] == digest(document["shapes"])


def is_unedited(path: Path) -> bool:
    """An earlier prediction that nobody has changed since. Anything else may be someone's work."""
    try:
        if path.suffix == ".json":
            return is_draft_document(json.loads(path.read_bytes()))
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as archive:
                return archive.comment == archive_signature(archive)
        if not is_signed(str(path)):
            return False
        if path.suffix.lower() == ".png":
            with opened(path) as picture:
                return picture.info.get("Comment") == mask_signature(np.asarray(picture))
        _, found, wanted = checksums(path)
        return found == wanted
    except (UserError, ValueError, AttributeError, zipfile.BadZipFile):
        return False
