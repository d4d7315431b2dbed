"""Cut outputs off an ONNX file. This reads the protobuf itself, since serving does without the `onnx` package."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

# Field numbers in onnx.proto:
_GRAPH = 7  # of a model
_NODE, _INITIALIZER, _OUTPUT = 1, 5, 12  # of a graph
_NODE_INPUT, _NODE_OUTPUT = 1, 2
_NAME = {_INITIALIZER: 8, _OUTPUT: 1}  # of a tensor, and of an output

_VARINT, _DELIMITED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}  # protobuf's wire types


class _Field(NamedTuple):
    number: int
    value: bytes
    encoded: bytes  # with its key and length


def without_outputs(model: bytes, names: Collection[str]) -> bytes:
    """The model without these outputs, nor the nodes and weights that only they need."""
    [graph] = _values(model, _GRAPH)
    pruned = _pruned(list(_fields(graph)), {name.encode() for name in names})
    rest = b"".join(field.encoded for field in _fields(model) if field.number != _GRAPH)
    return rest + _varint(_GRAPH << 3 | _DELIMITED) + _varint(len(pruned)) + pruned


def _pruned(graph: list[_Field], unwanted: set[bytes]) -> bytes:
    needed = {name for field in graph if field.number == _OUTPUT for name in _names(field)} - unwanted
    for node in reversed(graph):  # a node comes after those that it takes its inputs from
        if node.number == _NODE and needed & _names(node):
            needed.update(_values(node.value, _NODE_INPUT))
    return b"".join(field.encoded for field in graph if field.number not in (_NODE, *_NAME) or needed & _names(field))


def _names(field: _Field) -> set[bytes]:
    """Of the values that a node computes, or of a weight or an output. An omitted value has an empty name."""
    return set(_values(field.value, _NODE_OUTPUT if field.number == _NODE else _NAME[field.number])) - {b""}


def _values(message: bytes, number: int) -> list[bytes]:
    return [field.value for field in _fields(message) if field.number == number]


def _fields(message: bytes) -> Iterator[_Field]:
    end = 0
    while (start := end) < len(message):
        key, at = _read_varint(message, start)
        if key & 7 == _VARINT:
            _, end = _read_varint(message, at)
        elif key & 7 == _DELIMITED:
            length, at = _read_varint(message, at)
            end = at + length
        else:
            end = at + _FIXED_BYTES[key & 7]
        yield _Field(key >> 3, message[at:end], message[start:end])


def _read_varint(message: bytes, at: int) -> tuple[int, int]:
    """Its value and its end. Each byte holds seven bits, the lowest first, and its top bit says that more follow."""
    value = shift = 0
    while message[at] & 128:
        value, shift, at = value | (message[at] & 127) << shift, shift + 7, at + 1
    return value | message[at] << shift, at + 1


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
