"""The Open Inference Protocol's messages, with the binary tensor extension."""

import math
import re
import struct
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError
from starlette.responses import Response

from capsnet.app.api.replies import json_reply, to_json
from capsnet.app.api.uploads import check_json_size, from_base64
from capsnet.app.problems import invalid
from capsnet.model.arrays import Floats
from capsnet.model.errors import CapsnetError

HEADER_LENGTH = "Inference-Header-Content-Length"
_LARGEST_VALUE = 1000  # far beyond any pixel, and far below what would overflow the network


class Parameters(BaseModel, extra="allow"):
    """The extra ones may be options of the model, such as `ink`."""

    binary_data_size: int | None = Field(default=None, ge=0)
    binary_data: bool | None = None
    binary_data_output: bool = False
    classification: Literal[0] = Field(default=0, description="Triton's classification extension is not offered.")


class Input(BaseModel):
    name: Literal["image"]
    datatype: Literal["BYTES", "FP32"]
    shape: list[Annotated[int, Field(ge=1, le=2**31)]] = Field(min_length=1, max_length=4)
    parameters: Parameters | None = None
    data: list[Any] | None = None


class Output(BaseModel):
    name: str
    parameters: Parameters | None = None


class InferenceRequest(BaseModel, extra="allow"):
    """KServe's client sends other keys too."""

    id: str | None = None
    parameters: Parameters | None = None
    inputs: list[Input] = Field(min_length=1, max_length=1)
    outputs: list[Output] | None = None

    def extra_parameters(self) -> list[tuple[str, object]]:
        """Those of the request, of its input and of its outputs."""
        given = [self, self.parameters, *(tensor.parameters for tensor in self.inputs + (self.outputs or []))]
        return [item for each in given if each and each.model_extra for item in each.model_extra.items()]

    def wanted(self, offered: Collection[str]) -> dict[str, bool]:
        """The outputs to send, and for each whether to send it in binary."""
        all_binary = self.parameters is not None and self.parameters.binary_data_output
        if not self.outputs:
            return dict.fromkeys(offered, all_binary)
        for output in self.outputs:
            if output.name not in offered:
                raise CapsnetError(f"no output is named {output.name[:80]!r}: the known ones are {', '.join(offered)}")
        wishes = {output.name: output.parameters and output.parameters.binary_data for output in self.outputs}
        return {name: all_binary if wish is None else bool(wish) for name, wish in wishes.items()}


def parse_request(body: bytes, header_length: str | None) -> tuple[InferenceRequest, bytes]:
    """The JSON header, and the binary data after it."""
    split = len(body)
    if header_length is not None:
        if not re.fullmatch("[0-9]{1,12}", header_length) or int(header_length) > len(body):
            raise CapsnetError(f"{HEADER_LENGTH} must be a number of bytes within the body")
        split = int(header_length)
        if not split:
            return _raw_request(body)
    check_json_size(header := body[:split])
    try:
        return InferenceRequest.model_validate_json(header), body[split:]
    except ValidationError as error:
        raise invalid(error) from None


def _raw_request(file: bytes) -> tuple[InferenceRequest, bytes]:
    """With a header of no length, the body is the one element of the one input, and all outputs are binary."""
    binary = struct.pack("<I", len(file)) + file
    image = Input(name="image", datatype="BYTES", shape=[1], parameters=Parameters(binary_data_size=len(binary)))
    return InferenceRequest(inputs=[image], parameters=Parameters(binary_data_output=True)), binary


def read_files(tensor: Input, binary: bytes) -> list[bytes]:
    """A BYTES tensor: each file after its length, or in JSON each as base64."""
    count = tensor.shape[0]
    if math.prod(tensor.shape) != count:
        raise CapsnetError(f"a BYTES image must have the shape [N], not {tensor.shape}")
    if (data := _json_data(tensor, binary)) is None:
        files = list(islice(_split_files(binary), count + 1))
    else:
        texts = [item[0] if isinstance(item, list) and len(item) == 1 else item for item in data[: count + 1]]
        if not all(isinstance(text, str) for text in texts):
            raise CapsnetError("in JSON, each item of a BYTES image must be a base64 string")
        files = [from_base64(text) for text in texts]
    if len(files) != count:
        raise CapsnetError(f"the shape is {tensor.shape}, but the data has another number of files")
    return files


def read_pixels(tensor: Input, binary: bytes, image_shape: list[int]) -> Floats:
    if tensor.shape[1:] != image_shape:
        raise CapsnetError(f"an FP32 image must have the shape [N, {str(image_shape)[1:]}, not {tensor.shape}")
    data = _json_data(tensor, binary)
    try:
        values = (np.frombuffer(binary, "<f4") if data is None else np.array(data, float)).reshape(tensor.shape)
    except (ValueError, TypeError, OverflowError):
        raise CapsnetError(f"the data is not {math.prod(tensor.shape)} numbers, as the shape says") from None
    if not (np.abs(values) <= _LARGEST_VALUE).all():
        raise CapsnetError(f"FP32 pixels should be from 0 to 1, and must be finite and within {_LARGEST_VALUE}")
    return values.astype(np.float32)


def inference_reply(head: dict[str, Any], outputs: list[tuple[str, Floats | list[str], bool]]) -> Response:
    """`outputs` holds each one's name, its values, and whether to send them in binary."""
    described, blobs = [], []
    for name, values, binary in outputs:
        tensor: dict[str, Any] = {"name": name, "datatype": "BYTES", "shape": [len(values)]}
        if isinstance(values, np.ndarray):
            tensor |= {"datatype": "FP32", "shape": values.shape}
        if binary:
            blobs.append(values.astype("<f4").tobytes() if isinstance(values, np.ndarray) else _join_texts(values))
            tensor["parameters"] = {"binary_data_size": len(blobs[-1])}
        else:
            tensor["data"] = values.ravel() if isinstance(values, np.ndarray) else values
        described.append(tensor)
    if not blobs:
        return json_reply({**head, "outputs": described})
    header = to_json({**head, "outputs": described})
    return Response(b"".join([header, *blobs]), 200, {HEADER_LENGTH: str(len(header))}, "application/octet-stream")


def _json_data(tensor: Input, binary: bytes) -> list[Any] | None:
    """None if the tensor's data is the binary."""
    size = tensor.parameters.binary_data_size if tensor.parameters else None
    if (size is None) == (tensor.data is None):
        raise CapsnetError("the image needs either `data` or the parameter `binary_data_size`")
    if (size or 0) != len(binary):
        raise CapsnetError(f"binary_data_size is {size or 0}, but {len(binary)} bytes follow the JSON")
    return tensor.data


def _split_files(binary: bytes) -> Iterator[bytes]:
    end = 0
    while end < len(binary):
        start = end + 4
        end = start + int.from_bytes(binary[end:start], "little")
        if end > len(binary):
            raise CapsnetError("a file in the BYTES image is shorter than its length says")
        yield binary[start:end]


def _join_texts(texts: list[str]) -> bytes:
    return b"".join(struct.pack("<I", len(encoded)) + encoded for encoded in map(str.encode, texts))
