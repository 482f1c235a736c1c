"""Python's launches, run on the CPU: the kernel that a launch names is compiled with the simulator, and called."""

import ctypes
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest

from hullspot.kernels.launching import SOURCES, THREADS

# A parameter of another size than Python's value for it would be misread on a GPU, so that is an error here.
_PROGRAM = """
#include "%(simulator)s"
#include "%(source)s"

template <typename... Parameters, size_t... Places>
int unpack(void (*kernel)(Parameters...), void** values, int* sizes, std::index_sequence<Places...>) {
  if (sizes[sizeof...(Places)] || ((sizes[Places] != sizeof(Parameters)) || ...)) return 1;
  simulate(%(threads)d, [&] { kernel(*static_cast<Parameters*>(values[Places])...); });
  return 0;
}

template <typename... Parameters>
int call(void (*kernel)(Parameters...), void** values, int* sizes) {
  return unpack(kernel, values, sizes, std::index_sequence_for<Parameters...>());
}

extern "C" int launch(void** values, int* sizes) { return call(hullspot::%(kernel)s, values, sizes); }
"""
_COMPILE = ["g++", "-std=c++17", "-shared", "-fPIC", "-pthread", "-x", "c++", "-"]


def launch_on_cpu(launches):
    for one in launches:
        values = one.values()
        addresses = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        sizes = (ctypes.c_int * 32)(*map(ctypes.sizeof, values))
        assert _compiled(one.source, one.kernel).launch(addresses, sizes) == 0


@cache
def _compiled(source, kernel):
    simulator = Path(__file__).with_name("simulator.h")
    program = _PROGRAM % {"simulator": simulator, "source": SOURCES / source, "kernel": kernel, "threads": THREADS}
    with tempfile.TemporaryDirectory() as folder:
        try:
            subprocess.run([*_COMPILE, "-fsyntax-only"], input=b"_Float16 value;", check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("the simulator needs g++ 12 or later")
        subprocess.run([*_COMPILE, "-o", f"{folder}/kernel.so"], input=program.encode(), check=True)
        return ctypes.CDLL(f"{folder}/kernel.so")
