"""Times the driver's compilation of each PTX module in a folder, and fails if one is too slow."""

import ctypes
import pathlib
import re
import sys
import time

LIMIT_SECONDS = 0.6
driver = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    if status := getattr(driver, name)(*arguments):
        sys.exit(f"{name} returned {status}")


def seconds_to_load(ptx):
    module, function = ctypes.c_void_p(), ctypes.c_void_p()
    start = time.perf_counter()
    call("cuModuleLoadData", ctypes.byref(module), ptx)
    for name in re.findall(rb"\.entry (\w+)", ptx):
        call("cuModuleGetFunction", ctypes.byref(function), module, name)
    return time.perf_counter() - start


def as_loaded(ptx):
    """From compute capability 9 on, the product lets each kernel wait for the one before it."""
    major = ctypes.c_int()
    call("cuDeviceGetAttribute", ctypes.byref(major), 75, 0)
    if major.value < 9:
        return ptx
    return ptx.replace(b"7.0\n.target sm_60", b"7.8\n.target sm_90").replace(b"/*wait*/", b"griddepcontrol.wait;")


context = ctypes.c_void_p()
call("cuInit", 0)
call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
call("cuCtxSetCurrent", context)
# The driver loads its compiler at the first module, whichever that is, so each is charged for it.
compiler = seconds_to_load(b".version 6.3\n.target sm_60\n.address_size 64\n.visible .entry nothing() { ret; }\n")
files = pathlib.Path(sys.argv[1]).glob("*.ptx")
times = sorted(((compiler + seconds_to_load(as_loaded(file.read_bytes())), file.stem) for file in files), reverse=True)
for seconds, name in times:
    print(f"{seconds:.2f} s  {name}{'  TOO SLOW' if seconds > LIMIT_SECONDS else ''}")
(slowest, name), median = times[0], times[len(times) // 2][0]
print(
    f"Cold start: the slowest of {len(times)} modules, `{name}`, takes {slowest:.2f} s and the median {median:.2f} s, "
    f"of which {compiler:.2f} s loads the compiler. The limit is {LIMIT_SECONDS} s."
)
sys.exit(slowest > LIMIT_SECONDS)
