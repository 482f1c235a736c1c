"""Bytes into JSON, XML and lines, and faults into messages that say where they are."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from hullspot.core.errors import HullspotError, file_errors
from hullspot.labels.finding.file_names import absolute

MAX_BYTES = 1 << 30
Entry = TypeVar("Entry")
Value = TypeVar("Value")


def read_json(path: Path) -> Any:
    try:
        return json.loads(_read(path))
    except (ValueError, RecursionError) as error:
        raise HullspotError(f"{path} is not valid JSON: {error}. Save the labels again, in UTF-8.") from error


def read_xml(path: Path) -> Element:
    """No label format has a DOCTYPE, and without one there are no entities to expand."""

    def refuse(*_: object) -> None:
        raise HullspotError(f"{path} has a DOCTYPE, whose entities are never expanded. Delete that declaration.")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text, parser.StartDoctypeDeclHandler = True, refuse
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    try:
        parser.Parse(read_text(path).lstrip(), True)
    except (expat.ExpatError, ValueError) as error:
        raise HullspotError(f"{path} is not valid XML: {error}. Save the labels again.") from error
    return builder.close()


def read_text(path: Path) -> str:
    content = _read(path)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise HullspotError(f"{path}, line {line}: this is not UTF-8 text. Save it as UTF-8.") from error


def read_lines(path: Path) -> list[tuple[int, str]]:
    """Those that are neither blank nor comments, with their numbers."""
    lines = enumerate(map(str.strip, read_text(path).splitlines()), 1)
    return [(number, line) for number, line in lines if line and not line.startswith("#")]


def read_each(
    where: Path | str, kind: str, entries: Iterable[tuple[int, Entry]], read: Callable[[Entry], Value]
) -> list[Value]:
    """What `read` makes of each numbered entry. Whatever it trips over is reported with the entry's place."""
    values = []
    for number, entry in entries:
        try:
            values.append(read(entry))
        except (KeyError, ValueError, TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
            known_as = f" (id {entry['id']!r:.40})" if isinstance(entry, dict) and "id" in entry else ""
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise HullspotError(f"{where}, {kind} {number}{known_as}: {cause}.") from error
    return values


def read_whole(path: Path, document: Entry, read: Callable[[Entry], Value]) -> Value:
    """As `read_each`, for the fields of a file that describes one image."""
    return read_each(path, "image", [(1, document)], read)[0]


def fields_of(element: Element) -> dict[str, str]:
    """The text of each child that has some, by its tag."""
    return {child.tag: text for child in element if (text := (child.text or "").strip())}


def nearest_folders(path: Path) -> list[Path]:
    """A label file's folder and those just above it, where a set keeps its list of classes."""
    return list(absolute(path).parents)[:4]


def _read(path: Path) -> bytes:
    with file_errors("read", path):
        if path.stat().st_size > MAX_BYTES:
            raise HullspotError(f"{path} is larger than 1 GiB, the limit for a label file. Split it.")
        return path.read_bytes()
