"""A hash of the code that a job runs: its modules and all that they import from this package."""

import ast
import io
import tokenize
from functools import cache
from pathlib import Path

from c2a.hashing import digest

PACKAGE = Path(__file__).parent
# A wheel carries the workflow inside the package; a checkout has it alongside.
WORKFLOW = next(folder for folder in (PACKAGE / "workflow", PACKAGE.parent / "workflow") if folder.is_dir())
# Settings are hashed by value, and the rest shapes no result.
UNHASHED = ("c2a.config", "c2a.errors", "c2a.progress", "c2a.job", "c2a.source")
DOCUMENTED = (ast.Module, ast.ClassDef, ast.FunctionDef)


def source_file(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")


@cache
def read_module(module: str) -> tuple[str, set[str]]:
    """The source without comments, docstrings and blank lines, and the modules that it imports."""
    text = source_file(module).read_text("utf-8")
    lines, imports = text.split("\n"), set()
    for token in tokenize.generate_tokens(io.StringIO(text).readline):
        if token.type == tokenize.COMMENT:
            lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.ImportFrom) and node.module:
            imports |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
        elif isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, DOCUMENTED) and ast.get_docstring(node) is not None:
            for number in range(node.body[0].lineno - 1, node.body[0].end_lineno or 0):
                lines[number] = ""
    ours = {name for name in imports if name.startswith("c2a.") and not name.startswith(UNHASHED)}
    code = "\n".join(line.rstrip() for line in lines if line.strip())
    return code, {name for name in ours if source_file(name).is_file()}


@cache
def code_digest(*modules: str) -> str:
    sources: dict[str, str] = {}
    pending = set(modules)
    while pending:
        module = pending.pop()
        sources[module], imports = read_module(module)
        pending |= imports - sources.keys()
    return digest(sources)
