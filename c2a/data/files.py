"""Finding a dataset's files, and naming the parts of one."""

import os
import re
import unicodedata
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path

from c2a.errors import UserError
from c2a.hashing import digest, file_digest
from c2a.progress import log

EXTENSIONS = frozenset({".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"})
SIGNATURE = "c2a prediction"
HEADER_BYTES = 2048  # a signature lies within these, even after a palette
JOINED_SPLIT = re.compile(r"\b(train|val|test)(?=(set|data|annot|images?|imgs?|masks?|labels?)\b)")
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def is_litter(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def find_files(
    folder: str | Path, extensions: frozenset[str], skip: frozenset[str] = frozenset()
) -> list[str]:
    """Paths under the folder, sorted. Each real folder is read once, however many links lead to it."""
    found, seen = [], set(skip) - {os.path.realpath(folder)}
    pending = deque([os.fspath(folder)] if os.path.isdir(folder) else [])
    while pending:
        parent = pending.popleft()
        if (real := os.path.realpath(parent)) in seen:
            continue
        seen.add(real)
        if not os.access(parent, os.R_OK | os.X_OK):
            log.warning(f"Passed over {parent}, which you may not read.")
            continue
        for entry in sorted(os.scandir(parent), key=lambda entry: entry.name):
            if is_litter(entry.name):
                continue
            if not os.path.isdir(entry) if entry.is_symlink() else not entry.is_dir():
                if entry.name[entry.name.rfind(".") :].lower() in extensions:
                    found.append(entry.path)
            elif not entry.is_symlink():
                pending.appendleft(entry.path)
            elif not Path(real).is_relative_to(os.path.realpath(entry)):
                pending.append(entry.path)  # last, so that files keep their real names
    return sorted(found)


def find_images(folder: str | Path, skip: frozenset[str] = frozenset()) -> list[str]:
    return find_files(folder, EXTENSIONS, skip)


def matching_folders(root: Path, pattern: str) -> list[str]:
    """The folders that a path or a glob names, from the root. `**` follows no links, and so no loops."""
    pattern = os.path.normpath(os.path.expanduser(pattern).replace("\\", "/"))
    if (root / pattern).is_dir():
        return [pattern]
    start = Path("/") if os.path.isabs(pattern) else root
    found = (path.relative_to(start) for path in start.glob(pattern.lstrip("/")) if path.is_dir())
    typed = Path(pattern).parts
    kept = (path for path in found if not any(is_litter(part) and part not in typed for part in path.parts))
    return sorted(os.path.join("/" * os.path.isabs(pattern), path) for path in kept)


def named_files(
    folders: Mapping[str, str], skip: Iterable[str] = (), keep: Callable[[list[str]], list[str]] = list
) -> dict[str, str]:
    """Images by each folder's key and their path in it."""
    skipped, found = frozenset(map(os.path.realpath, skip)), dict[str, str]()
    for start, folder in folders.items():
        for path in keep(find_images(folder, skipped)):
            found.setdefault(path, composed(start + path[len(folder) + 1 :]))
    return {name: path for path, name in found.items()}


def is_signed(path: str) -> bool:
    """Written by `c2a predict`, whether or not someone has edited it since."""
    try:
        with open(path, "rb", buffering=0) as file:
            return SIGNATURE.encode() in file.read(HEADER_BYTES)
    except OSError:
        return False  # reading it as an image will say what is wrong


def without_predictions(paths: Iterable[str]) -> list[str]:
    """Without c2a's masks, overlays and probabilities, also where an editor has dropped the signature."""

    @cache
    def is_output(folder: str) -> bool:
        out = re.match(r"(.*/|)(masks|overlays)/", f"{folder}/")
        return bool(out and all(os.path.exists(out[1] + each) for each in ("overlays", "measurements.csv")))

    return [path for path in paths if not is_output(path.rpartition("/")[0]) and not is_signed(path)]


def given_images(given: Path, skip: Iterable[Path] = ()) -> list[str]:
    """What a command's IMAGES argument names."""
    if not given.exists():
        raise UserError(f"{given} does not exist. Give an image, or a folder of images.")
    if given.is_file():
        return [str(given)]
    if found := without_predictions(find_images(given, frozenset(map(os.path.realpath, skip)))):
        return found
    raise UserError(
        f"{given} holds no images but c2a's own predictions, if any."
        f" These kinds are read: {' '.join(sorted(EXTENSIONS))}."
    )


def split_place(place: str) -> tuple[str, str]:
    """A place is a file's path, and after `::` the part of it that is meant, such as a stack's slice."""
    path, mark, part = place.rpartition("::")
    return (path, part) if mark and not os.path.lexists(place) else (place, "")


def part_digest(content: str, part: str) -> str:
    return digest([content, part]) if part else content


def place_digest(place: str) -> str:
    path, part = split_place(place)
    return part_digest(file_digest(path), part)


def composed(name: str) -> str:
    """macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name)


def printable(name: str) -> str:
    """A file's name as valid text. Bytes that are not UTF-8 are spelled out."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def words(name: str) -> list[str]:
    """`valves` is one word, and `val2017` and `imagesVal` hold `val`."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return re.findall(r"[^\W\d_]+", re.sub(JOINED_SPLIT, r"\1 ", spaced))


def split_of(name: str) -> str | None:
    """The split that a relative path names. Its last part that names one decides."""
    for part in reversed(name.split("/")):
        if named := {SPLIT_WORDS[word] for word in words(part) if word in SPLIT_WORDS}:
            return next(split for split in ("train", "val", "test") if split in named)
    return None


def read_text(path: str | Path) -> str:
    try:
        return Path(path).read_text("utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def lines_of(path: str | Path) -> list[str]:
    lines = composed(read_text(path)).splitlines()
    return [line.strip() for line in lines if line.strip()]
