"""A JSON Schema of params.yaml, with which editors complete and check its keys."""

import json
from typing import Any

from c2a.config.params import Params

FILE = "params.schema.json"


def loosen(node: Any) -> Any:
    """The settings take more spellings than their types say: one value for a list, and `1e-3`."""
    if isinstance(node, list):
        return list(map(loosen, node))
    if not isinstance(node, dict):
        return node
    node = {
        key: loosen(value) for key, value in node.items() if not (key == "title" and isinstance(value, str))
    }
    if "properties" in node:
        return node | {"additionalProperties": False, "patternProperties": {"^<<$": {}}}
    if node.get("type") == "array":
        return {"anyOf": [node, node.get("items") or node.get("prefixItems", [{}])[0]]}
    return node | {"type": ["number", "string"]} if node.get("type") == "number" else node


def schema_text() -> str:
    schema = loosen(Params.model_json_schema())
    dataset = schema["$defs"]["Dataset"]["properties"]
    dataset["classes"] = {"anyOf": [dataset["classes"], {"type": "array"}]}
    schema["$defs"]["Methods"]["additionalProperties"] = {"type": ["object", "null"]}  # those of plugins
    return json.dumps(schema, indent=1) + "\n"
