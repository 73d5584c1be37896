"""Removing the damaged variables from a MATLAB 5 to 7 file, since a wrong type code crashes its readers."""

import math
import struct
import zlib
from collections.abc import Iterator
from typing import IO

_HEADER_BYTES, _OBJECTS_AT = 128, 116
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_SPARSE, _LEAF_CLASSES, _OPAQUE = 5, range(4, 16), 17
_COMPLEX_FLAG = 0x800


def copy_sound_variables(content: bytes, copy: IO[bytes]) -> list[str]:
    """Write the file without compression or damaged variables, and return what was wrong with those."""
    order = "<" if content[_HEADER_BYTES - 2 : _HEADER_BYTES] == b"IM" else ">"
    # The header points to the element that holds the properties of all objects, which is written last.
    has_objects, faults = content[_OBJECTS_AT : _OBJECTS_AT + 8].strip(b"\0 "), []
    copy.write(content[:_HEADER_BYTES])
    for kind, body in _elements(memoryview(content)[_HEADER_BYTES:], order):
        start = copy.tell()
        try:
            if kind == _COMPRESSED:
                kind, body = next(_elements(memoryview(zlib.decompress(body)), order))
            _check(kind, body, order)
        except (ValueError, IndexError, StopIteration, struct.error, zlib.error) as error:
            faults.append(f"a damaged variable ({error})")
            start = 0
        else:
            copy.writelines([struct.pack(f"{order}II", kind, len(body)), body])
    if has_objects and copy.tell() > _HEADER_BYTES:
        copy.seek(_OBJECTS_AT)
        copy.write(struct.pack(f"{order}Q", start))
    return faults


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """The type code and the bytes of each element in turn."""
    while data:
        kind, size = struct.unpack_from(f"{order}II", data)
        start, end = 8, 8 + size + (0 if kind == _COMPRESSED else -size % 8)
        if kind >> 16:  # up to four bytes are packed into the tag
            kind, size, start, end = kind & 0xFFFF, kind >> 16, 4, 8
        if start + size > len(data):
            raise ValueError("it ends in the middle of a variable")
        yield kind, data[start : start + size]
        data = data[end:]


def _check(kind: int, body: memoryview, order: str) -> None:
    if kind != _MATRIX and kind not in _PLAIN_TYPES:
        raise ValueError(f"it has an element of unknown type {kind}")
    if kind != _MATRIX or not body:
        return
    parts = list(_elements(body, order))  # flags, dimensions, name, then the contents
    flags, _ = struct.unpack(f"{order}II", parts[0][1])
    array_class = flags & 0xFF
    if array_class in _LEAF_CLASSES:
        expected = (6 if array_class == _SPARSE else 4) + bool(flags & _COMPLEX_FLAG)
        if len(parts) != expected or any(kind == _MATRIX for kind, _ in parts):
            raise ValueError("an array's flags do not match its contents")
    if array_class not in (_SPARSE, _OPAQUE):
        shape = struct.unpack(f"{order}{len(parts[1][1]) // 4}I", parts[1][1])
        if len(shape) < 2 or math.prod(shape) > max(len(body), 10**6):
            raise ValueError("an array's dimensions do not match its contents")
    for part in parts:
        _check(*part, order)
