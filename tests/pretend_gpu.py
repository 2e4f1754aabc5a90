"""A stand-in for a GPU, for machines that have none. Its tensors are ordinary ones whose storage carries a mark.

It holds them to CUDA's rules: no operation mixes devices, and none reaches NumPy. It also counts the operations
that would wait for the device. It shows nothing of streams, of NCCL or of speed.
"""

from collections import Counter
from contextlib import contextmanager, nullcontext

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda", 0)
_WHERE = {"device": GPU, "is_cuda": True, "is_cpu": False}
_READ_BACK = {"item", "tolist", "equal", "nonzero", "__bool__", "__float__", "__int__", "__index__"}
_MAY_MIX = {"copy_", "view_as", "expand_as", "__set__", "_has_compatible_shallow_copy_type"}


class DeviceError(AssertionError):
    """What CUDA would refuse."""


def is_on_gpu(tensor):
    return hasattr(tensor.untyped_storage(), "is_on_gpu")


def _marked(result):
    for tensor in _tensors_in(result):
        tensor.untyped_storage().is_on_gpu = True
    return result


def _tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, Tensor) and not leaf.is_meta]


class PretendGpu(TorchFunctionMode):
    """It sees only the thread that entered it."""

    def __init__(self):
        super().__init__()
        self.waits = Counter()  # by operation
        self.seeds = []  # given to the device's generator

    def __torch_function__(self, func, types, args=(), kwargs=None):
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name in ("to", "cpu", "cuda"):
            return self._move(name, *args, **kwargs)
        if name == "pin_memory":
            return args[0].clone()
        if kwargs.get("device") is not None:
            if torch.device(kwargs["device"]).type != "cuda":
                return func(*args, **kwargs)
            if name in ("tensor", "as_tensor"):
                self.waits[name] += 1
            return _marked(func(*args, **kwargs | {"device": "cpu"}))
        tensors = _tensors_in((args, kwargs))
        if not any(map(is_on_gpu, tensors)):
            return func(*args, **kwargs)
        if name == "__get__" and func.__self__.__name__ in _WHERE:
            return _WHERE[func.__self__.__name__]
        self._check(name, args, kwargs, tensors)
        result = func(*args, **kwargs)
        return result if name in _MAY_MIX else _marked(result)

    def _move(self, name, tensor, *args, copy=False, **kwargs):
        device, dtype, non_blocking = torch.device(name) if name != "to" else None, None, False
        if name == "to" and args and isinstance(args[0], Tensor):
            device, dtype = GPU if is_on_gpu(args[0]) else args[0].device, args[0].dtype
        elif name == "to":
            device, dtype, non_blocking, _ = torch._C._nn._parse_to(*args, **kwargs)
        ends_on_gpu = is_on_gpu(tensor) if device is None else device.type == "cuda"
        crosses = ends_on_gpu != is_on_gpu(tensor)
        if crosses and not non_blocking:
            self.waits[name] += 1
        moved = tensor.to(dtype or tensor.dtype, copy=copy or crosses)
        return _marked(moved) if ends_on_gpu else moved

    def _check(self, name, args, kwargs, tensors):
        if name in ("numpy", "__array__") and not kwargs.get("force"):
            raise DeviceError(f"{name} of a tensor on the GPU")
        if name in ("__getitem__", "__setitem__"):  # an index may come from the CPU, at the price of a wait
            indices = args[1] if isinstance(args[1], tuple) else (args[1],)
            if any(map(_is_slow_index, indices)):
                self.waits[name] += 1
            tensors = _tensors_in((args[0], args[2:]))
        if name not in _MAY_MIX and any(tensor.ndim and not is_on_gpu(tensor) for tensor in tensors):
            raise DeviceError(f"{name} mixes tensors of the CPU and of the GPU")
        if name in _READ_BACK:
            self.waits[name] += 1


def _is_slow_index(index):
    if isinstance(index, Tensor):
        return index.dtype == torch.bool or not is_on_gpu(index)
    return isinstance(index, list)


@contextmanager
def pretend_gpu():
    gpu = PretendGpu()
    answers = {
        "is_available": lambda: True,
        "device_count": lambda: 1,
        "set_device": lambda device: None,
        "device": nullcontext,
        "manual_seed": gpu.seeds.append,
        "get_rng_state": lambda device: None,
        "set_rng_state": lambda state, device: None,
        "is_current_stream_capturing": lambda: False,
    }
    with pytest.MonkeyPatch.context() as patch, gpu:
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, answer)
        yield gpu
