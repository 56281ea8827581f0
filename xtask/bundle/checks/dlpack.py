"""Passes tensors between PyTorch, CuPy and syclone in one process."""

import ctypes
import gc
import sys
import time

import cupy
import torch

pointer = ctypes.c_void_p
python, bridge = ctypes.pythonapi, ctypes.CDLL(sys.argv[1])
for function, result, arguments in [
    (python.PyCapsule_GetPointer, pointer, [ctypes.py_object, ctypes.c_char_p]),
    (python.PyCapsule_SetName, ctypes.c_int, [ctypes.py_object, ctypes.c_char_p]),
    (python.PyCapsule_New, ctypes.py_object, [pointer, ctypes.c_char_p, pointer]),
    (bridge.bridge_open, pointer, [pointer]),
    (bridge.bridge_close, None, [pointer]),
    (bridge.product_then_fft, pointer, [pointer] * 4),
    (bridge.export_unfinished, pointer, [pointer, ctypes.c_ssize_t]),
]:
    function.restype, function.argtypes = result, arguments
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"


def take(tensor, stream):
    capsule = tensor.__dlpack__(stream=stream or 1, max_version=(1, 0))
    managed = python.PyCapsule_GetPointer(capsule, FRESH)
    python.PyCapsule_SetName(capsule, USED)
    return managed


class Producer:
    """Offers whatever `export` makes for the consumer's stream."""

    def __init__(self, export):
        self.export = export

    def __dlpack_device__(self):
        return (2, 0)

    def __dlpack__(self, stream=None, **_):
        managed = self.export(stream or 1)
        assert managed, "syclone refused"
        return python.PyCapsule_New(managed, FRESH, None)


def round_trip(name, stream, as_theirs, from_dlpack):
    raw = stream.cuda_stream
    handle = bridge.bridge_open(raw)
    # The first round loads libraries, which may wait. The second must not.
    for is_warm in (False, True):
        with torch.cuda.stream(stream), cupy.cuda.ExternalStream(raw):
            a, b, c = (torch.randn(*shape, dtype=torch.complex64, device="cuda") for shape in [(64, 48), (256, 40), (64, 256)])
            torch.cuda._sleep(400_000_000)
            a *= 2
            # A padded block and a transpose.
            left, right = a[:, 3:43], b.t()
            operands = [take(as_theirs(tensor), raw) for tensor in (left, right, c)]
            result = torch.from_dlpack(from_dlpack(Producer(lambda _: bridge.product_then_fft(handle, *operands))))
            assert not (is_warm and stream.query()), "the host waited"
            assert result.data_ptr() == c.data_ptr(), "the tensor moved"
            expected = torch.fft.fft(left.cpu().cdouble() @ right.cpu().cdouble())
            error = float((result.cpu() - expected).norm() / expected.norm())
            assert error < 1e-5, error
            unfinished = torch.from_dlpack(from_dlpack(Producer(lambda theirs: bridge.export_unfinished(handle, theirs))))
            assert torch.equal(unfinished.cpu(), 2 * torch.arange(1000.0)), "the consumer saw unfinished data"
    bridge.bridge_close(handle)
    print(f"{name}: same address, no host wait, relative error {error:.1e}")


for kind, stream in [("the default stream", torch.cuda.default_stream()), ("its own stream", torch.cuda.Stream())]:
    round_trip(f"PyTorch on {kind}", stream, lambda tensor: tensor, torch.from_dlpack)
    round_trip(f"CuPy on {kind}", stream, cupy.from_dlpack, cupy.from_dlpack)

torch.cuda.synchronize()
gc.collect()
for _ in range(100):
    if torch.cuda.memory_allocated() == 0:
        break
    time.sleep(0.01)
assert torch.cuda.memory_allocated() == 0, "a tensor was never given back"
