"""Quantize linear layers to int8, which x86 processors multiply about twice as fast as bf16."""

import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import torch
from scipy.linalg import hadamard
from torch import Tensor, nn

from shelflab.models.parallel import CORES

HAS_VNNI = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_vnni", "avx_vnni"))
BLOCK = 64
# A few outlier activations would leave no precision for the rest. This Hadamard rotation spreads each over a block.
# Weights and inputs are both rotated, so their product is unchanged.
ROTATION = torch.tensor(hadamard(BLOCK) / BLOCK**0.5)


def _rounded(rows: Tensor, limit: int) -> tuple[Tensor, Tensor]:
    """Rotate each row and quantize it to integers within ±`limit`. Returns those, and each row's scale."""
    turned = (rows.reshape(-1, BLOCK) @ ROTATION.to(rows.dtype)).view(-1, rows.shape[-1])
    scale = turned.abs().amax(dim=1, keepdim=True).clamp_(min=1e-8) / (limit - 0.5)  # bf16 may round a scale down
    return turned.div_(scale).round_(), scale


@lru_cache(maxsize=1)  # several layers in a row read the same tensor
def _quantized(x: Tensor) -> tuple[Tensor, Tensor]:
    """A layer's input in the form that its kernel takes, and each token's scale."""
    whole, scale = _rounded(x, 127)
    return whole.add_(128).to(torch.uint8) if HAS_VNNI else whole, scale


def _onednn(weights: Tensor, scales: Tensor, dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    packed = torch.ops.onednn.qlinear_prepack(weights, [128, weights.shape[1]])
    zeros = torch.zeros(len(scales), dtype=torch.int64)
    return lambda x: torch.ops.onednn.qlinear_pointwise(
        x, 1.0, 128, packed, scales, zeros, None, 1.0, 0, dtype, "none", [], ""
    )


def _fbgemm(weights: Tensor, scales: Tensor) -> Callable[[Tensor], Tensor]:
    """Without VNNI, oneDNN lays the weights out again on every call. That takes longer than a small step's products."""
    zeros = torch.zeros(len(scales), dtype=torch.int64)
    tensor = torch._make_per_channel_quantized_tensor(weights, scales.double(), zeros, 0)
    packed = torch.ops.quantized.linear_prepack(tensor, None)
    return lambda x: torch.ops.quantized.linear_with_input_q_dq_qweight_dq_output_fp32(x, 1.0, 128, packed)


class Int8Linear(nn.Module):
    """Each weight row and each token has its own scale, so a token's result does not depend on its batch."""

    weight = None  # flan-t5 looks for one

    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        super().__init__()
        limit = 127 if HAS_VNNI else 63  # without VNNI, larger sums overflow
        weights, scales = torch.empty(layer.weight.shape, dtype=torch.int8), torch.empty(layer.out_features, 1)
        for start in range(0, layer.out_features, 128):  # a part at a time, which fits the processor's cache
            part = slice(start, start + 128)
            weights[part], scales[part] = _rounded(layer.weight.data[part].to(dtype), limit)
        self.multiply = _onednn(weights, scales[:, 0], dtype) if HAS_VNNI else _fbgemm(weights, scales[:, 0])

    def forward(self, x: Tensor) -> Tensor:
        whole, scale = _quantized(x)
        return self.multiply(whole).mul_(scale).view(*x.shape[:-1], -1)


def quantize(model: nn.Module, dtype: torch.dtype) -> None:
    """Replace each linear layer that has no bias. Its inputs will be of `dtype`."""

    def swap(name: str) -> None:
        model.set_submodule(name, Int8Linear(layers.pop(name), dtype))

    layers = {name: layer for name, layer in model.named_modules() if isinstance(layer, nn.Linear)}
    names = [name for name, layer in layers.items() if layer.bias is None and layer.in_features % BLOCK == 0]
    warnings.filterwarnings("ignore", "torch.quantize_per_tensor")  # FBGEMM's weights start as a deprecated tensor
    with ThreadPoolExecutor(min(CORES, 8), initializer=torch.set_num_threads, initargs=(1,)) as cores:
        list(cores.map(swap, names))
