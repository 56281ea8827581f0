"""Times PyTorch, CuPy and MAGMA on the work of some rows of `cargo bench`, under the same names and by the same method."""

import statistics
import time
import warnings

import cupy
import cupy.cublas
import cupyx
import torch

BATCH_BYTES = 256 << 20
TYPES = {"f32": torch.float32, "f64": torch.float64}


def median_seconds(call, calls):
    """The time of one call in a burst with one wait at its end."""
    samples, start = [], None
    while len(samples) < 6 or time.perf_counter() - start < 0.08:
        before = time.perf_counter()
        for _ in range(calls):
            call()
        torch.cuda.synchronize()
        samples.append((time.perf_counter() - before) / calls)
        start = start or time.perf_counter()
    return statistics.median(samples[1:])


def magma_seconds(call, calls=3):
    """The time of MAGMA's own kernels, without the copies that PyTorch puts around them."""
    torch.backends.cuda.preferred_linalg_library("magma")
    try:
        call()
        torch.cuda.synchronize()
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
            for _ in range(calls):
                call()
            torch.cuda.synchronize()
    finally:
        torch.backends.cuda.preferred_linalg_library("default")
    kernels = [event for event in profile.key_averages() if "getrf" in event.key and "cublas" not in event.key]
    if not kernels:
        raise RuntimeError("no kernel of MAGMA's ran")
    return sum(event.device_time_total for event in kernels) / calls / 1e6


def row(work, peer, measure):
    try:
        print(f"| {work} | {peer} | {measure() * 1e6:.2f} µs |", flush=True)
    except Exception as error:
        print(f"{peer} did not run {work}: {str(error).splitlines()[0]}", flush=True)


def compare(work, calls, with_torch, with_cupy):
    for peer, call in [("PyTorch", with_torch), ("CuPy", with_cupy)]:
        if call:
            row(work, peer, lambda: median_seconds(call, calls))


def noise(dtype, *shape):
    """Random numbers in [-1, 1), as a tensor and as an array in the same memory."""
    tensor = torch.rand(shape, dtype=dtype, device="cuda") * 2 - 1
    return tensor, cupy.from_dlpack(tensor)


def definite(dtype, *shape):
    tensor, array = noise(dtype, *shape)
    tensor.diagonal(dim1=-2, dim2=-1).add_(2 * shape[-1])
    return tensor, array


def vectors():
    (x, u), (y, v) = noise(torch.float32, 1024), noise(torch.float32, 1024)
    compare("axpy 1024", 200, lambda: y.add_(x, alpha=0.5), lambda: cupy.cublas.axpy(0.5, u, v))
    compare("dot 1024, to the host", 200, lambda: torch.dot(x, y).item(), lambda: cupy.cublas.dot(u, v).item())
    generator = cupy.random.Generator(cupy.random.Philox4x3210(1))
    for length, calls in [(1024, 200), (1 << 28, 5)]:
        x, u = noise(torch.float32, length)
        compare(f"f32 Philox uniform, {length}", calls, x.uniform_, lambda: generator.random(dtype=u.dtype, out=u))
    for shape, calls in [([1024], 200), ([4096, 4096], 5)]:
        x, u = noise(torch.complex64, *shape)
        compare(f"f32 complex FFT, 1 of {shape}", calls, lambda: torch.fft.fftn(x), lambda: cupy.fft.fftn(u))


def products():
    for n, calls in [(32, 200), (4096, 4)]:
        (a, u), (c, w) = noise(torch.float32, n, n), noise(torch.float32, n, n)
        compare(f"f32 gemm {n}", calls, lambda: torch.mm(a, a, out=c), lambda: cupy.matmul(u, u, out=w))
    for name, n in [("f32", 8), ("f64", 16)]:
        count = BATCH_BYTES // TYPES[name].itemsize // n**2
        (a, u), (b, v), (c, w) = (noise(TYPES[name], count, n, n) for _ in range(3))
        work = f"{name} gemm {n}x{n}x{n}, {count} at once"
        compare(work, 2, lambda: torch.bmm(a, b, out=c), lambda: cupy.matmul(u, v, out=w))


def systems():
    for name, dtype in TYPES.items():
        for n in [4, 8, 11, 16, 26, 32]:
            count = BATCH_BYTES // dtype.itemsize // n**2
            a, work = noise(dtype, count, n, n)[0].mT, f"{name} getrf {n}, {count} at once"
            row(work, "MAGMA", lambda: magma_seconds(lambda: torch.linalg.lu_factor_ex(a)))
            if (name, n) == ("f64", 16):
                compare(work, 1, lambda: torch.linalg.lu_factor_ex(a), None)
                a, u = definite(dtype, count, n, n)
                work = f"{name} potrf {n}, {count} at once"
                compare(work, 1, lambda: torch.linalg.cholesky_ex(a), lambda: cupy.linalg.cholesky(u))
    (a, u), (b, v) = noise(torch.float64, 12, 12), noise(torch.float64, 12)
    with cupyx.errstate(linalg="raise"):
        work = "f64 getrf, getrs and the status, one system of 12"
        compare(work, 1, lambda: torch.linalg.solve(a, b), lambda: cupy.linalg.solve(u, v))
        a, u = definite(torch.float64, 5000, 5000)
        compare("f64 potrf 5000: copy, factor, check", 1, lambda: torch.linalg.cholesky(a), lambda: cupy.linalg.cholesky(u))


warnings.simplefilter("ignore")
print(f"Peers: PyTorch {torch.__version__}, with its own build of MAGMA, and CuPy {cupy.__version__}")
print("\n## peers\n| Work | Peer | Its time |\n|---|---|---|")
vectors()
products()
systems()
