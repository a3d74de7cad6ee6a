"""A pretend GPU. Its tensors wrap CPU data, and it refuses what CUDA or Apple's GPUs refuse or get wrong.

It counts operations, and the times that the host would wait for the device. It covers no `is_cuda` branch, autocast or
NCCL. Importing this makes it torch's accelerator for the whole process, so its tests run in a process of their own.
"""

import threading
from collections import Counter
from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from torch.utils.backend_registration import _DummyBackendModule, _setup_privateuseone_for_python_backend

aten = torch.ops.aten
COUNTS = Counter()  # operations, reads by the host, and uploads that wait


class Card(_DummyBackendModule):
    free = 2 * 10**9

    def mem_get_info(self, device):
        return self.free, self.free

    def memory_reserved(self, device):
        return 0

    memory_allocated = memory_reserved


CARD = Card()
_setup_privateuseone_for_python_backend("pretend", CARD)
DEVICE = torch.device("pretend", 0)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, data):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls, data.shape, data.stride(), data.storage_offset(), dtype=data.dtype, device=DEVICE
        )
        tensor.inner = data
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        raise RuntimeError(f"{operation} in {threading.current_thread().name}: Metal aborts if two threads use it")

    def tolist(self):
        return self.cpu().tolist()

    def __repr__(self):
        return f"OnDevice({tuple(self.shape)})"


def _is_ours(device):
    return device is not None and torch.device(device).type == DEVICE.type


def _fault(operation, arguments):
    """Of a real device, for this operation on these tensors."""
    kind, first = operation.overloadpacket, arguments[0] if arguments else None
    if kind in (aten._upsample_bilinear2d_aa, aten._upsample_bicubic2d_aa):
        shrinking = max(old / new for old, new in zip(first.shape[2:], arguments[1], strict=True))
        return shrinking > 94 and "CUDA has too little shared memory to shrink this far"
    if kind is aten.native_batch_norm_backward:
        return not arguments[1].is_contiguous() and "Apple's channels-last batch norm has wrong gradients"
    if kind is aten.constant_pad_nd:
        return first.ndim >= 5 and "Apple's padding corrupts tensors of five axes"
    if kind in (aten.bmm, aten.baddbmm):
        return arguments[-1].shape[1] > 32766 and "Apple's long batched products can be wrong"
    if kind is aten.grid_sampler_2d:
        return (arguments[2] == 2 or arguments[3] == 1) and "Apple has no bicubic or border sampling"
    if kind is aten._assert_async:
        return not first.inner.all() and "a device-side assertion: this process cannot use the GPU again"
    return None


def _count(operation, arguments, options, to_device):
    kind = operation.overloadpacket
    if kind in (aten._to_copy, aten.copy_):
        source = arguments[kind is aten.copy_]
        if isinstance(source, OnDevice) and not to_device:
            COUNTS["reads"] += 1
        elif not isinstance(source, OnDevice) and source.ndim and not options.get("non_blocking"):
            COUNTS["waiting uploads"] += 1
    elif kind in (aten.index, aten.index_put_):
        indices = [index for index in arguments[1] if index is not None]
        COUNTS["reads"] += any(index.dtype == torch.bool for index in indices)
        COUNTS["waiting uploads"] += sum(not isinstance(index, OnDevice) for index in indices)
    elif kind in (aten._local_scalar_dense, aten.nonzero, aten.equal, aten.masked_select):
        COUNTS["reads"] += 1
    COUNTS["operations"] += not operation.is_view and kind not in (aten.empty, aten.empty_like, aten._unsafe_view)


class _Dispatch(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        options = dict(options or {})
        tensors = [one for one in tree_leaves((arguments, options)) if isinstance(one, torch.Tensor)]
        any_ours = any(isinstance(one, OnDevice) for one in tensors)
        if not any_ours and not _is_ours(options.get("device")):
            return operation(*arguments, **options)

        if operation is aten.copy_.default:
            to_device = isinstance(arguments[0], OnDevice)
        else:
            to_device = _is_ours(options.get("device") or DEVICE)
        may_mix = operation.overloadpacket in (aten.copy_, aten._to_copy) or (
            operation.overloadpacket in (aten.index, aten.index_put_) and isinstance(arguments[0], OnDevice)
        )
        if not may_mix and any(not isinstance(one, OnDevice) and one.ndim for one in tensors):
            raise RuntimeError(f"{operation}: expected all tensors to be on the same device")
        if fault := _fault(operation, arguments):
            raise RuntimeError(f"{operation}: {fault}")
        _count(operation, arguments, options, to_device)

        inner_arguments, inner_options = tree_map_only(OnDevice, lambda one: one.inner, (arguments, options))
        if "device" in options:
            inner_options["device"] = torch.device("cpu")
        result = operation(*inner_arguments, **inner_options)
        if not to_device:
            return result
        if any(getattr(one, "dtype", None) == torch.float64 for one in tree_leaves(result)):
            raise TypeError(f"{operation}: Apple's GPUs have no float64")
        result = tree_map(lambda one: OnDevice(one) if isinstance(one, torch.Tensor) else one, result)
        return result if result is None else return_and_correct_aliasing(operation, arguments, options, result)


class _Functions(TorchFunctionMode):
    """These build their data below the dispatcher."""

    def __torch_function__(self, function, types, arguments=(), options=None):
        options = options or {}
        if function in (torch.tensor, torch.as_tensor) and _is_ours(options.get("device")):
            return function(*arguments, **options | {"device": "cpu"}).to(DEVICE)
        if function is torch.Tensor.new_tensor and isinstance(arguments[0], OnDevice):
            return arguments[0].inner.new_tensor(*arguments[1:], **options).to(DEVICE)
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and isinstance(arguments[0], OnDevice):
            tensor, index, *value = arguments
            parts = index if isinstance(index, tuple) else (index,)
            index = tuple(torch.tensor(part) if isinstance(part, list) else part for part in parts)
            arguments = tensor, index, *(one if torch.is_tensor(one) else tensor.new_full((), one) for one in value)
        return function(*arguments, **options)


@contextmanager
def plugged_in():
    with torch.autograd.set_multithreading_enabled(False), _Functions(), _Dispatch():
        yield


@contextmanager
def counted():
    """What the block adds, once it is over."""
    before, added = COUNTS.copy(), Counter()
    yield added
    added.update(COUNTS - before)
