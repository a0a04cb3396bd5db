"""Files of a project that register methods or timm backbones."""

import importlib
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import cast

from c2a.config.methods import PLUGIN_METHODS, Methods
from c2a.config.phases import MethodSettings
from c2a.errors import UserError


def register_method[Registered: type[MethodSettings]](name: str) -> Callable[[Registered], Registered]:
    """Decorates a method's settings. params.yaml can then say `method: <name>` and `methods.<name>`."""

    def register(settings: Registered) -> Registered:
        if not name.isidentifier() or name.startswith("_") or hasattr(Methods(), name):
            raise UserError(f"'{name}' cannot name a method. Use a word that no built-in method has.")
        if PLUGIN_METHODS.get(name, settings).__module__ != settings.__module__:
            raise UserError(f"two plugins register the method '{name}'. Rename one.")
        fields = cast(type[MethodSettings], settings).model_fields
        if needed := [key for key, field in fields.items() if field.is_required()]:
            raise UserError(f"the method '{name}' has no default for `{needed[0]}`. Give it one.")
        PLUGIN_METHODS[name] = settings
        return settings

    return register


def load_plugins(paths: Iterable[str | Path]) -> None:
    for path in map(Path, paths):
        if path.suffix != ".py" or "." in path.stem or not path.is_file():
            raise UserError(f"plugins: {path} is not a Python file. Give a path such as my_method.py.")
        folder = str(path.parent.absolute())
        if folder not in sys.path:
            sys.path.append(folder)
        found = getattr(import_plugin(path), "__file__", None)
        if not (found and path.samefile(found)):
            raise UserError(f"plugins: Python has another module named {path.stem}. Rename {path}.")


def import_plugin(path: Path) -> object:
    # Cached bytecode can miss an edit within one second, and the job's key would then name other code.
    usual, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return importlib.import_module(path.stem)
    except Exception as error:  # whatever the user's code raises
        frames = [
            each for each in traceback.extract_tb(error.__traceback__) if each.filename.endswith(path.name)
        ]
        where = f"{path}, line {frames[-1].lineno}" if frames else path
        raise UserError(f"plugins: {where}: {type(error).__name__}: {error}") from None
    finally:
        sys.dont_write_bytecode = usual
