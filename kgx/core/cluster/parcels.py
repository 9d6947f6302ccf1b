"""Functions and their arrays as they travel. The processes of a node share one copy of each array."""

import ctypes
import io
import pickle
import pkgutil
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from ray import cloudpickle


class Parcel(NamedTuple):
    """A pickle, and apart from it the memory of its arrays, which Ray maps without copying."""

    pickled: bytes
    buffers: list[NDArray[np.uint8]]


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        numba, torch = sys.modules.get("numba"), sys.modules.get("torch")
        if numba and isinstance(value, numba.core.dispatcher.Dispatcher):
            # numba's own pickle of a kernel forgets the code on disk, so each process would compile it again.
            return pkgutil.resolve_name, (f"{value.__module__}:{value.__qualname__}",)
        if torch and isinstance(value, torch.Tensor):
            return torch.as_tensor, (value.numpy(force=True),)
        return super().reducer_override(value)


def pack(value: object) -> Parcel:
    file = io.BytesIO()
    buffers: list[pickle.PickleBuffer] = []
    _Packer(file, protocol=5, buffer_callback=buffers.append).dump(value)
    return Parcel(file.getvalue(), [np.frombuffer(each.raw(), np.uint8) for each in buffers])


def unpack(parcel: Parcel) -> Any:
    """The packed value. Its arrays are shared, as among threads, so they must not be changed."""
    return pickle.loads(parcel.pickled, buffers=[_unmarked(each) for each in parcel.buffers])


def _unmarked(buffer: NDArray[np.uint8]) -> Any:
    """The same memory without Ray's read-only mark, for which numba would compile every kernel a second time."""
    view: Any = (ctypes.c_char * buffer.nbytes).from_address(buffer.ctypes.data)
    view.owner = buffer
    return view
