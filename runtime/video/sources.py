"""Which sources are video, and of what kind. Nothing here opens one."""

import os
import re
import stat
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path, PurePosixPath

from hullspot.core.errors import HullspotError
from hullspot.core.urls import is_url, without_secrets

STDIN, _STDIN_NAME = "-", "stdin"
_ENVIRONMENT = "env:"
_CAMERAS = ("/dev/video", "/dev/v4l/")
_RECORDINGS = (".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".wmv", ".asf", ".mxf", ".3gp", ".ogv", ".gif")
_STREAMS = (".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".flv", ".y4m", ".h264", ".264", ".h265", ".265", ".hevc")
VIDEO_SUFFIXES = (*_RECORDINGS, *_STREAMS, ".mjpeg", ".mjpg", ".vob", ".dav")
_LIVE_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "udp", "rtp", "srt", "rist", "tcp", "tls", "unix")


class Kind(Enum):
    FILE = auto()
    PIPE = auto()
    CAMERA = auto()
    NETWORK = auto()


@dataclass(frozen=True, repr=False)
class Source:
    address: str  # with its secrets
    name: str  # without them
    kind: Kind
    live: bool  # does not wait for its reader, so frames may be dropped

    @property
    def endless(self) -> bool:
        return self.live or self.kind is Kind.PIPE

    @property
    def scheme(self) -> str:
        return _scheme(self.address)

    @property
    def short_name(self) -> str:
        """A name that is safe in a path or a URL."""
        if self.kind is Kind.NETWORK:
            return "-".join(re.findall(r"\w+", self.name.partition("://")[2]))[:100]
        return Path(self.name).stem


def is_video(source: str, raster_suffixes: Iterable[str] = ()) -> bool:
    """A web address counts unless it ends like a raster, because cameras serve video under any name."""
    if is_url(source):
        if _scheme(source) in ("http", "https"):
            return _suffix(source) not in (*raster_suffixes, ".zip", ".safe")
        return _scheme(source) in _LIVE_SCHEMES
    if source == STDIN or source.startswith((_ENVIRONMENT, *_CAMERAS)):
        return True
    mode = _mode(source)
    return stat.S_ISFIFO(mode) or (Path(source).suffix.lower() in VIDEO_SUFFIXES and not stat.S_ISDIR(mode))


def require_one_video(target: str, sources: Sequence[str]) -> None:
    if len(sources) != 1 or not (sources[0] == _STDIN_NAME or is_video(sources[0])):
        raise HullspotError(f"{target} is an output for video, and this run has none.")


def from_environment(name: str) -> str:
    """The value of `env:VARIABLE`, which keeps a password out of the list of processes. Other names stay."""
    if not name.startswith(_ENVIRONMENT):
        return name
    if not (value := os.environ.get(variable := name.removeprefix(_ENVIRONMENT), "").strip()):
        raise HullspotError(f"the environment variable {variable} is not set. Put the URL in it.")
    if not is_url(value) and re.search(":.*@", value):  # As a file's name, it would show its password.
        raise HullspotError(f"the environment variable {variable} holds no URL. Give one with a scheme, unquoted.")
    return value


def describe(names: Iterable[str], live_pipes: bool = False) -> list[Source]:
    """Each source once. Two that differ only in their secrets get names that differ."""
    sources: dict[str, Source] = {}
    for address in dict.fromkeys(map(from_environment, names)):
        name, kind = _STDIN_NAME if address == STDIN else without_secrets(address), _kind(address)
        if name in sources:
            name = f"{name} #{len(sources) + 1}"
        recorded = address.lower().startswith("http") and _suffix(address) in _RECORDINGS
        live = {Kind.FILE: False, Kind.PIPE: live_pipes, Kind.CAMERA: True, Kind.NETWORK: not recorded}[kind]
        sources[name] = Source(address, name, kind, live)
    return list(sources.values())


def _kind(address: str) -> Kind:
    if is_url(address):
        return Kind.NETWORK
    if address == STDIN or stat.S_ISFIFO(_mode(address)):
        return Kind.PIPE
    return Kind.CAMERA if address.startswith(_CAMERAS) else Kind.FILE


def _scheme(url: str) -> str:
    return url.partition("://")[0].lower() if is_url(url) else ""


def _suffix(url: str) -> str:
    return PurePosixPath(without_secrets(url).partition("?")[0]).suffix.lower()


def _mode(path: str) -> int:
    try:
        return Path(path).stat().st_mode
    except (OSError, ValueError):
        return 0
