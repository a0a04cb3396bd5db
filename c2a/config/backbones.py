"""What can be known of a timm backbone without importing timm, which takes seconds."""

import importlib.util
import re
import sys
from functools import cache
from pathlib import Path

from c2a.errors import likely_fix


@cache
def timm_source() -> str:
    spec = importlib.util.find_spec("timm")
    assert spec and spec.origin
    return "".join(file.read_text("utf-8") for file in Path(spec.origin).parent.glob("models/*.py"))


def backbone_module(name: str) -> str | None:
    """The module that registers it, if a plugin has imported timm."""
    timm, architecture = sys.modules.get("timm"), name.partition(".")[0]
    return timm.models.model_entrypoint(architecture).__module__ if timm and timm.is_model(name) else None


def is_in_timm(name: str) -> bool:
    return f"\ndef {name.partition('.')[0]}(" in timm_source()


@cache
def check_backbone(name: str) -> str:
    if not (backbone_module(name) or "timm.").startswith("timm."):
        return name
    architecture, _, tag = name.partition(".")
    source = timm_source()
    if not is_in_timm(name):
        known = re.findall(r"@register_model\s+def (\w+)\(", source)
        fix = likely_fix(architecture, known)
        raise ValueError(f"timm has no '{name}'. {fix if len(fix) < 100 else 'Try resnet18.a1_in1k.'}")
    known = re.findall(rf"['\"]({re.escape(architecture)}\.\w[\w.-]*)['\"]", source) if tag else [name]
    if name not in known:
        raise ValueError(f"timm has no weights '{name}'. {likely_fix(name, known)}")
    return name


def cached_weights(hub_id: str) -> str | None:
    """The file that an earlier download left. The hub's client would ask the hub first."""
    from huggingface_hub import try_to_load_from_cache

    file = try_to_load_from_cache(hub_id, "model.safetensors")
    return file if isinstance(file, str) else None
