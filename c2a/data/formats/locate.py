"""Finds the image that an export means, although it names it by a path or an address on another machine."""

import os
import re
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from c2a.data.files import EXTENSIONS, composed, find_images, without_predictions
from c2a.data.pairing import role_of
from c2a.errors import UserError
from c2a.hashing import file_digest

UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(-|__)")  # Label Studio's


def spellings(name: str) -> list[str]:
    """From the exact name to the loosest one that still means the same file."""
    name = composed(name)
    decoded = composed(unquote(name))
    stem, extension = os.path.splitext(decoded)
    stem = stem if extension.lower() in EXTENSIONS else decoded
    # On upload, spaces become underscores and other signs are dropped.
    return [
        name,
        decoded,
        stem,
        re.sub(r"[^\w.-]", "", UPLOAD_PREFIX.sub("", stem).replace(" ", "_")).lower(),
    ]


def shared_ending(first: str, second: str) -> int:
    pairs = zip(first.split("/")[-2::-1], second.split("/")[-2::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


class ImageIndex:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.paths = without_predictions(find_images(root))
        self.by_spelling: dict[tuple[int, str], list[str]] = {}
        for path in self.paths:
            for spelling in enumerate(spellings(os.path.basename(path))):
                self.by_spelling.setdefault(spelling, []).append(path)

    def locate(self, named: str, home: Path, subset: str = "") -> str | None:
        """`home` is the file that names the image, and `subset` a folder in which the tool may keep it."""
        wanted = named.replace("\\", "/")
        if match := re.search(r"\?d=([^&]+)|^(\w+://[^?]+)", wanted):  # local storage, or a signed address
            wanted = unquote(match[1] or match[2])
        keys = enumerate(spellings(os.path.basename(wanted)))
        options = next(filter(None, map(self.by_spelling.get, keys)), [])

        def fit(path: str) -> tuple[object, ...]:
            role = role_of(os.path.relpath(os.path.dirname(path), self.root))
            nearness = len(os.path.commonpath([os.path.abspath(path), home.absolute()]))
            is_beside = os.path.dirname(path) == str(home.parent)
            return (
                shared_ending(path, wanted),
                nearness,
                f"/{subset}/" in path,
                is_beside,
                role == "image",
                role != "mask",
            )

        if options[1:]:
            fits = {path: fit(path) for path in options}
            options = [
                path
                for path, best in zip(options, [max(fits.values())] * len(options), strict=True)
                if fits[path] == best
            ]
        if options[1:] and len(set(map(file_digest, options))) > 1:
            raise UserError(
                f"{home} lists {named}, which fits {options[0]} and {options[1]}. Move the one that was not"
                " labelled out of the dataset."
            )
        return options[0] if options else None
