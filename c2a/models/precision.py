"""The precision in which a network runs."""

import torch


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: emulated bfloat16 is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (
        torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    )


def uses_bfloat16(precision: str, device: torch.device) -> bool:
    return precision == "bfloat16" or (precision == "auto" and has_bfloat16(device))


def uses_int8(precision: str, device: torch.device) -> bool:
    has_kernels = torch.cpu._is_avx2_supported() and torch.backends.mkldnn.is_available()
    return precision == "auto" and device.type == "cpu" and has_kernels and not has_bfloat16(device)


def has_slow_attention(precision: str, device: torch.device) -> bool:
    """torch's fused attention uses bfloat16 instructions only with AMX. Plain products take half its time."""
    return (
        device.type == "cpu" and uses_bfloat16(precision, device) and not torch.cpu._is_amx_tile_supported()
    )


def autocast(precision: str, device: torch.device) -> torch.autocast:
    """It also turns off TF32, which cuDNN would otherwise use in place of float32."""
    if precision == "float32" and device.type == "cuda":
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16(precision, device))


def compute_type(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if torch.is_autocast_enabled(device.type) else torch.float32
