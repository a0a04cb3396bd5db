"""The files in which tools name the values of their masks."""

import csv
import os
import re
from pathlib import Path

from c2a.data.files import lines_of
from c2a.data.palette import pascal_colour
from c2a.errors import UserError

Names = dict[str, list[int | str]]


def colour(*levels: str) -> str:
    return "#{:02X}{:02X}{:02X}".format(*map(int, levels))


def read_label_map(path: str | Path) -> Names:
    """CVAT's labelmap.txt."""
    names: Names = {}
    for line in lines_of(path):
        if match := re.fullmatch(r"(.+):\s*(\d+),\s*(\d+),\s*(\d+)\s*(:[^:]*){0,2}", line):
            names[match[1]] = [colour(*match.group(2, 3, 4))]
        elif line.endswith(":::") and not line.startswith("#"):
            names[line[:-3]] = [pascal_colour(len(names))]
        elif not line.startswith("#"):
            raise UserError(f"{path} has the line '{line}'. Write it as name:R,G,B::")
    return names


def read_name_list(path: str | Path) -> Names:
    """labelme's class_names.txt, in which a line's position is its value."""
    listed = [name for name in lines_of(path) if name != "__ignore__"]
    return merged([("background" if name == "_background_" else name, at) for at, name in enumerate(listed)])


def read_table(path: str | Path) -> Names:
    """Roboflow's rows of value and name, or rows of name, red, green and blue. Other rows are headers."""
    pairs: list[tuple[str, int | str]] = []
    for line in lines_of(path):
        if match := re.fullmatch(r'"?(\d+)(?:\.0+)?"?\s*([,;\t|])\s*(.*[^,;\t|])[,;\t|]*', line):
            pairs.append((next(csv.reader([match[3]], delimiter=match[2]))[0].strip(), int(match[1])))
        elif match := re.fullmatch(r'"?(.+?)"?' + r'\s*[,;\t]\s*"?(\d+)"?' * 3, line):
            pairs.append((match[1], colour(*match.group(2, 3, 4))))
    return merged(pairs)


def read_colour_list(path: str | Path) -> Names:
    """CVAT's label_colors.txt."""
    matches = (re.fullmatch(r"(\d+)\s+(\d+)\s+(\d+)\s+(.+)", line) for line in lines_of(path))
    return merged([(match[4], colour(*match.group(1, 2, 3))) for match in matches if match])


def merged(pairs: list[tuple[str, int | str]]) -> Names:
    names: Names = {}
    for name, value in dict.fromkeys(pairs):
        names.setdefault(name, []).append(value)
    return names


READERS = {
    "_classes.csv": read_table,
    "class_dict.csv": read_table,
    "class_names.txt": read_name_list,
    "label_colors.txt": read_colour_list,
    "labelmap.txt": read_label_map,
}


def find_names(root: Path, masks: list[str]) -> tuple[Names, str]:
    """From the files beside or above the masks, and the name of one of those files."""
    folders = {parent for mask in masks for parent in Path(mask).parents if parent.is_relative_to(root)}
    paths = [folder / name for name in READERS for folder in sorted(folders) if (folder / name).is_file()]
    found = [
        (read, path) for path in paths if path.name == paths[0].name and (read := READERS[path.name](path))
    ]
    names = merged([(name, value) for read, _ in found for name, values in read.items() for value in values])
    values = [value for each in names.values() for value in each]
    if len(values) > len(set(values)):
        files = " and ".join(str(path) for _, path in found)
        raise UserError(f"one value has two names in {files}. Give each value one name.")
    return names, os.path.basename(found[0][1]) if found else ""
