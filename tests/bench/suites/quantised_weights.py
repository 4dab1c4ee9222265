"""Random quantised weights as a checkpoint stores them, with the values that they stand for.

A product's deviation is about that of its A.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch

BLOCK, MX_BLOCK = 128, 32
E2M1 = 0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6


class Stored(NamedTuple):
    data: torch.Tensor
    scales: torch.Tensor
    values: torch.Tensor

    def planes(self) -> dict[str, torch.Tensor]:
        """As a set holds them."""
        return {"data": self.data.cpu(), "scales": self.scales.cpu()}


def draw_octets(n: int, k: int, place: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Bytes of two codes, and those codes."""
    octets = torch.randint(256, (n, k // 2), dtype=torch.uint8, device=place)
    return octets, torch.stack([octets & 15, octets >> 4], -1).flatten(-2).int()


def spread(scales: torch.Tensor, rows: int, cols: int, shape: Sequence[int]) -> torch.Tensor:
    each = scales.float().repeat_interleave(rows, 0).repeat_interleave(cols, 1)
    return each[: shape[0], : shape[1]]


def int4(n: int, k: int, place: str) -> Stored:
    octets, codes = draw_octets(n, k, place)
    scales = ((torch.rand(n, -(-k // BLOCK), device=place) + 0.5) * k**-0.5 / 5).bfloat16()
    return Stored(octets.view(torch.int32), scales, (codes - 8) * spread(scales, 1, BLOCK, (n, k)))


def mxfp4(n: int, k: int, place: str) -> Stored:
    octets, codes = draw_octets(n, k, place)
    powers = torch.randint(2, (n, -(-k // MX_BLOCK)), device=place) - k.bit_length() // 2 - 2
    values = torch.tensor(E2M1, device=place)[codes] * spread(2.0**powers, 1, MX_BLOCK, (n, k))
    return Stored(octets, (powers + 127).to(torch.uint8), values)


def fp8(n: int, k: int, place: str, block_rows: int = BLOCK, deviation: float = 0) -> Stored:
    data = (torch.randn(n, k, device=place) * 64).clamp(-448, 448).to(torch.float8_e4m3fn)
    blocks = -(-n // block_rows), -(-k // BLOCK)
    scales = (torch.rand(blocks, device=place) + 0.5) / 64 * (deviation or k**-0.5)
    return Stored(data, scales, data.float() * spread(scales, block_rows, BLOCK, (n, k)))


FORMATS = {"int4": int4, "mxfp4": mxfp4, "fp8": fp8}
