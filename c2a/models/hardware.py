"""Where and in what precision a network runs."""

import torch


def best_device() -> torch.device:
    return (
        torch.device("cuda", torch.cuda.current_device())
        if torch.cuda.is_available()
        else torch.device("cpu")
    )


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulated bfloat16 is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    return precision == "bfloat16" or (precision == "auto" and has_bfloat16(device))


def has_slow_attention(precision: str, device: torch.device) -> bool:
    """torch's fused attention uses bfloat16 instructions only with AMX. Plain products take half its time."""
    return (
        device.type == "cpu" and uses_bfloat16(precision, device) and not torch.cpu._is_amx_tile_supported()
    )


def autocast(precision: str, device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16(precision, device))


def compute_type(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if torch.is_autocast_enabled(device.type) else torch.float32
