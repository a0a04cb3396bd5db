"""Hashes of the code that a job runs: its modules, and all that they import from c2a or from a plugin."""

import ast
import importlib.util
import io
import tokenize
from functools import cache
from pathlib import Path

from c2a.hashing import digest, file_digest

PACKAGE = Path(__file__).parent
# A wheel carries the workflow inside the package; a checkout has it alongside.
WORKFLOW = next(folder for folder in (PACKAGE / "workflow", PACKAGE.parent / "workflow") if folder.is_dir())
# Settings are hashed by value, and the rest shapes no result.
UNHASHED = (
    "config",
    "errors",
    "gpus",
    "job",
    "plugins",
    "progress",
    "source",
    "stages.monitor",
    "stages.specs",
    "stamps",
)
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def source_file(module: str, plugins: tuple[str, ...]) -> Path | None:
    """Nothing for a library's module. A plugin's own modules lie beside it."""
    if any(f"{module}.".startswith(f"c2a.{name}.") for name in UNHASHED) or module == "c2a":
        return None
    roots = [PACKAGE.parent] if module.startswith("c2a.") else [Path(each).parent for each in plugins]
    stems = (root.joinpath(*module.split(".")) for root in roots)
    options = (path for stem in stems for path in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")))
    return next((path for path in options if path.is_file()), None)


@cache
def read_module(text: str, package: str) -> tuple[str, set[str]]:
    """A hash of the source without comments, docstrings and blank lines, and the names that it imports."""
    lines, imports = text.split("\n"), set()
    for token in tokenize.generate_tokens(io.StringIO(text).readline) if "#" in text else ():
        if token.type == tokenize.COMMENT:
            lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            imports |= {module, *(f"{module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, DOCUMENTED) and ast.get_docstring(node) is not None:
            first = node.body[0]
            if not lines[first.lineno - 1][: first.col_offset].strip():  # else code shares its line
                lines[first.lineno - 1 : first.end_lineno] = [""] * len(
                    lines[first.lineno - 1 : first.end_lineno]
                )
    return digest([line.rstrip() for line in lines if line.strip()]), imports


def shown(path: Path) -> str:
    return str(path.relative_to(PACKAGE.parent) if path.is_relative_to(PACKAGE) else path)


def imported(modules: tuple[str, ...], plugins: tuple[str, ...] = ()) -> dict[str, tuple[Path, str]]:
    """Each module that these lead to, with its file and hash. `plugins` are the paths of plugin files."""
    found, seen, pending = {}, set(), set(modules)
    while pending:
        seen.add(module := pending.pop())
        if path := source_file(module, plugins):
            parent = module.rpartition(".")[0]
            with tokenize.open(path) as file:
                code, imports = read_module(file.read(), module if path.stem == "__init__" else parent)
            found[module] = path, code
            pending |= {*imports, parent or module} - seen
    return found


def code_files(modules: tuple[str, ...], plugins: tuple[str, ...] = ()) -> dict[str, str]:
    """A hash for each source file, and for each template that has a module's name."""
    files = {}
    for path, code in imported((*modules, *(Path(each).stem for each in plugins)), plugins).values():
        files[shown(path)] = code
        if path.is_relative_to(PACKAGE):
            templates = (
                each for each in path.parent.glob(f"{path.stem}.*") if each.suffix in (".html", ".css", ".js")
            )
            files |= {shown(each): file_digest(each) for each in templates}
    return files


def code_digest(*modules: str) -> str:
    return digest(code_files(modules))
