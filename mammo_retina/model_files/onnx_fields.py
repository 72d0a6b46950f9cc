"""The outermost protobuf fields of an ONNX file, which is all that storing a model needs.

The `onnx` package is slow to import, and would parse every weight to reach the manifest.
"""

import io
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

# ONNX's `metadata_props`: entries of a name and a text.
METADATA = 14
# Entries of a name and a whole further network. Other tools skip a field that they do not know.
NETWORK = 1000
_INTEGER, _BYTES = 0, 2


class Field(NamedTuple):
    """Offsets in the file: of the field's tag, of its content, and of whatever follows it."""

    number: int
    start: int
    content: int
    end: int


def fields(file: BinaryIO, start: int = 0, end: int | None = None) -> Iterator[Field]:
    """The fields between two offsets. Raises `ValueError` if they do not fill that span."""
    end = file.seek(0, io.SEEK_END) if end is None else end
    while start < end:
        file.seek(start)
        number, kind = divmod(_read_integer(file), 8)
        size = _read_integer(file)
        content = file.tell()
        stop = content + size if kind == _BYTES else content
        if not number or kind not in (_INTEGER, _BYTES) or stop > end:
            raise ValueError("not a whole ONNX file")
        yield Field(number, start, content, stop)
        start = stop


def read_entry(file: BinaryIO, entry: Field) -> tuple[str, Field]:
    """An entry's name, and where its value is."""
    name, *value = fields(file, entry.content, entry.end)
    empty = name._replace(content=name.end)
    return read_span(file, name.content, name.end).decode(), value[0] if value else empty


def read_span(file: BinaryIO, start: int, end: int) -> bytes:
    file.seek(start)
    return file.read(end - start)


def encode_entry(number: int, name: str, value: bytes) -> bytes:
    """Appended to an ONNX file, these bytes add the entry to it."""
    return _encode_field(number, _encode_field(1, name.encode()) + _encode_field(2, value))


def _encode_field(number: int, content: bytes) -> bytes:
    return _encode_integer(number * 8 + _BYTES) + _encode_integer(len(content)) + content


def _encode_integer(value: int) -> bytes:
    rest, low = divmod(value, 128)
    return bytes([low + 128]) + _encode_integer(rest) if rest else bytes([low])


def _read_integer(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 64, 7):
        (byte,) = file.read(1)
        value |= (byte % 128) << shift
        if byte < 128:
            return value
    raise ValueError("not a protobuf integer")
