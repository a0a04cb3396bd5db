"""A text file that names the shots, as papers publish their splits."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from c2a.data.files import EXTENSIONS
from c2a.errors import UserError


def parts_of(name: str) -> tuple[str, ...]:
    path = PurePosixPath(name.replace("\\", "/"))
    return (path.with_suffix("") if path.suffix.lower() in EXTENSIONS else path).parts


def read_shot_list(file: str, names: list[str], dataset: str) -> set[str]:
    """A line may have more or fewer folders than its image's name has, and a mask's path after it."""
    try:
        lines = [line.strip() for line in Path(file).expanduser().read_text("utf-8-sig").splitlines()]
    except (OSError, UnicodeError) as error:
        raise UserError(f"params.yaml: shots: {file} must be a UTF-8 text file ({error}).") from None
    by_stem, listed = defaultdict(list), set()
    for name in names:
        by_stem[parts_of(name)[-1]].append(name)

    def named(text: str) -> list[str]:
        parts = parts_of(text) or ("",)
        return [
            name
            for name in by_stem[parts[-1]]
            if all(a == b for a, b in zip(reversed(parts), reversed(parts_of(name)), strict=False))
        ]

    for number, line in enumerate(lines, 1):
        if line and not line.startswith("#"):
            found = named(line) or named(line.split()[0])
            if len(found) != 1:
                raise UserError(
                    f"{file}, line {number}: '{line}' fits {len(found)} labelled images of {dataset}."
                    f" Name one image a line, such as {(found or names)[0]}."
                )
            listed.add(found[0])
    if not listed:
        raise UserError(f"{file} lists no image. Name one a line, such as {names[0]}.")
    return listed
