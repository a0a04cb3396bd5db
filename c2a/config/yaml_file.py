"""YAML in which every scalar stays text, so that each setting's own type decides what `no` or `1e-3` is."""

from pathlib import Path
from typing import Any, ClassVar

import yaml

from c2a.errors import UserError

KEPT_TAGS = ("tag:yaml.org,2002:null", "tag:yaml.org,2002:merge")


class TextLoader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag in KEPT_TAGS]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    problem = f"the key '{key.value}' is repeated. Keep one"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise UserError(f"{path} is not here. Go to a project's folder, or make one with `c2a init DIR`.")
    try:
        content = yaml.load(path.read_bytes(), TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = " Indent with spaces, and put colours and text with : # or * in quotes."
        if "\N{NO-BREAK SPACE}".encode() in path.read_bytes():
            hint = " The file holds no-break spaces, as text from a web page does. Type plain ones."
        elif "repeated" in str(error.problem):
            hint = ""
        raise UserError(f"{path}, line {line}: {error.problem}.{hint}") from None
    except yaml.YAMLError:
        raise UserError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} holds no settings. It needs the keys `datasets` and `experiments`.")
    return content
