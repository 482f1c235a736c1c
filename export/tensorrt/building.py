"""Building an engine in a child process, with a timing cache that lasts from one build to the next."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from hullspot.core.errors import HullspotError, file_errors
from hullspot.core.files import cache_folder, write_whole
from hullspot.export.tensorrt import builder
from hullspot.kernels.driver import OUT_OF_MEMORY, Gpu, NoGpuError, find_gpu
from hullspot.runtime.backends.tensorrt.library import RTX, failure, import_library, installed_library

_KILLED = -getattr(signal, "SIGKILL", 9)


@dataclass(frozen=True)
class Toolchain:
    library: str
    version: str
    gpu: Gpu | None

    @staticmethod
    def find() -> "Toolchain":
        library = installed_library()
        try:
            gpu = None if library == RTX else find_gpu()
        except NoGpuError as error:
            raise HullspotError(
                f"cannot build an engine: {error}\nAn engine is built on the kind of GPU that will run it. "
                "Copy the .onnx file there, and export there."
            ) from error
        return Toolchain(library, import_library(library).__version__, gpu)

    @property
    def timing_cache(self) -> Path:
        name = re.sub(r"[^\w.]+", "-", f"{self.library} {self.version} {self.gpu.name if self.gpu else 'any'}")
        return cache_folder() / f"{name}.timing"


def build_engine(graph: bytes, toolchain: Toolchain) -> bytes:
    with file_errors("build in", "the temporary folder"), tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / builder.GRAPH).write_bytes(graph)
        (folder / builder.CACHE).touch()
        with suppress(OSError):
            (folder / builder.CACHE).write_bytes(toolchain.timing_cache.read_bytes())
        command = [sys.executable, "-m", builder.__name__, toolchain.library]
        child = subprocess.run(command, cwd=folder, env=_environment(folder), capture_output=True, check=False)
        if child.returncode:
            raise _failure(child, folder / builder.MESSAGE)
        with suppress(HullspotError):  # A cache that cannot be kept costs only time.
            write_whole(toolchain.timing_cache, (folder / builder.CACHE).read_bytes())
        return (folder / builder.ENGINE).read_bytes()


def _environment(folder: Path) -> dict[str, str]:
    """To find plugins, tensorrt-rtx's parser opens its library by a name that its wheel lacks."""
    spec = find_spec(f"{RTX}_libs")
    library = next(Path(spec.origin).parent.glob(f"lib{RTX}.so.*"), None) if spec and spec.origin else None
    if not library:
        return dict(os.environ)
    (folder / f"lib{RTX}.so").symlink_to(library)
    paths = filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")])
    return os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(paths)}


def _failure(child: subprocess.CompletedProcess[bytes], message: Path) -> HullspotError:
    if message.exists():
        return HullspotError(message.read_text(encoding="utf-8"))
    if child.returncode == _KILLED:
        return HullspotError(f"the build was killed, most likely for want of memory. {OUT_OF_MEMORY}")
    last_words = child.stderr.decode(errors="replace").strip().splitlines()[::-1]
    return failure(f"TensorRT's builder ended with status {child.returncode}", last_words, builder.NEXT_STEP)
