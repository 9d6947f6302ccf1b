"""A copy of a model's state, which for a large model waits on disk."""

import mmap
import tempfile
from collections.abc import Mapping

import torch
from torch import Tensor

from kgx.core.errors import KgxError

_KEPT_IN_MEMORY_BYTES = 2**26


class Snapshot:
    """Room for the values of some live tensors, so that early stopping need not double a model's memory."""

    def __init__(self, live: Mapping[str, Tensor]) -> None:
        self._maps: list[mmap.mmap] = []
        try:
            self.tensors = {name: self._room(tensor) for name, tensor in live.items()}
        except OSError as error:
            raise KgxError(
                f"Cannot keep the model's best state in {tempfile.gettempdir()}: {error.strerror}. "
                "Make room there, or set TMPDIR."
            ) from error

    def take(self, live: Mapping[str, Tensor]) -> None:
        self._copy(live, self.tensors)

    def restore(self, live: Mapping[str, Tensor]) -> None:
        self._copy(self.tensors, live)

    def _room(self, tensor: Tensor) -> Tensor:
        if tensor.nbytes <= _KEPT_IN_MEMORY_BYTES:
            return torch.zeros_like(tensor, requires_grad=False)
        with tempfile.TemporaryFile(prefix="kgx-") as file:
            # Writing the file out makes a full disk an error here, and not a crash in the mapping.
            for start in range(0, tensor.nbytes, 2**20):
                file.write(bytes(min(2**20, tensor.nbytes - start)))
            file.flush()
            self._maps.append(mmap.mmap(file.fileno(), tensor.nbytes))
        return torch.frombuffer(self._maps[-1], dtype=tensor.dtype).view(tensor.shape)

    @torch.no_grad()
    def _copy(self, source: Mapping[str, Tensor], target: Mapping[str, Tensor]) -> None:
        for name, tensor in target.items():
            pieces = 1 + tensor.nbytes // _KEPT_IN_MEMORY_BYTES
            for into, values in zip(
                *(torch.atleast_1d(each).chunk(pieces) for each in (tensor, source[name])), strict=True
            ):
                into.copy_(values)
                for mapped in self._maps if hasattr(mmap, "MADV_DONTNEED") else ():
                    mapped.madvise(mmap.MADV_DONTNEED)
