"""cuBLAS's call for a list of unrelated products, which PyTorch does not offer."""

import ctypes
from collections.abc import Callable, Sequence

import torch

CUBLAS_OP_N, CUBLAS_OP_T, CUDA_R_16BF, CUBLAS_COMPUTE_32F = 0, 1, 14, 68
Matrices = Sequence[torch.Tensor]


class CublasGrouped:
    """cublasGemmGroupedBatchedEx, with each product a group of one, on PyTorch's own handle.

    cuBLAS is column-major, so it is asked for Dᵀ = Bᵀ·Aᵀ.
    """

    def __init__(self, a: Matrices, b: Matrices, d: Matrices) -> None:
        count = len(a)
        addresses = [[matrix.data_ptr() for matrix in matrices] for matrices in (a, b, d)]
        self.tables = torch.tensor(addresses, dtype=torch.int64, device=a[0].device)
        a_table, b_table, d_table = (ctypes.c_void_p(row.data_ptr()) for row in self.tables)

        ints, floats = ctypes.c_int * count, ctypes.c_float * count
        m = ints(*(matrix.shape[0] for matrix in d))
        n = ints(*(matrix.shape[1] for matrix in d))
        k = ints(*(matrix.shape[1] for matrix in a))
        self.arguments = (
            ctypes.c_void_p(torch.cuda.current_blas_handle()),
            ints(*[CUBLAS_OP_T] * count), ints(*[CUBLAS_OP_N] * count), n, m, k,
            floats(*[1] * count), b_table, CUDA_R_16BF, k, a_table, CUDA_R_16BF, k,
            floats(*[0] * count), d_table, CUDA_R_16BF, n,
            count, ints(*[1] * count), CUBLAS_COMPUTE_32F,
        )  # fmt: skip
        library = ctypes.CDLL(f"libcublas.so.{torch.version.cuda.partition('.')[0]}")
        self.function: Callable[..., int] = library.cublasGemmGroupedBatchedEx

    def repeat(self, times: int) -> None:
        for _ in range(times):
            if status := self.function(*self.arguments):
                raise RuntimeError(f"cublasGemmGroupedBatchedEx gave status {status}")
        torch.cuda.synchronize()
