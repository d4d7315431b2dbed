"""Our network and preprocessing in torch behind LitServe. Arguments: port, workers, batch size."""

import base64
import sys
from typing import Any

import litserve
import numpy as np
import torch

from capsnet.model.images.decode import open_image
from capsnet.model.images.preprocess import prepare, to_input
from capsnet.model.nn import CapsuleNetwork


class Api(litserve.LitAPI):  # type: ignore[misc]
    def setup(self, device: str) -> None:
        self.network = CapsuleNetwork.from_checkpoint("digits")

    def decode_request(self, request: dict[str, str]) -> Any:
        return to_input(prepare(open_image(base64.b64decode(request["image"])), "digit", 28, 1).pixels)

    def batch(self, inputs: list[Any]) -> Any:
        return np.stack(inputs)

    def predict(self, images: Any) -> Any:
        with torch.inference_mode():
            lengths = self.network(torch.from_numpy(images).reshape(-1, 1, 28, 28)).lengths.numpy()
        return lengths if images.ndim == 4 else lengths[0]

    def encode_response(self, lengths: Any) -> dict[str, Any]:
        return {"label": int(lengths.argmax()), "probabilities": lengths.tolist()}


if __name__ == "__main__":
    port, workers, batch = map(int, sys.argv[1:])
    api = Api(api_path="/v1/classify", max_batch_size=batch, batch_timeout=0.002 if batch > 1 else 0)
    server = litserve.LitServer(api, accelerator="cpu", workers_per_device=workers, fast_queue=True)
    server.run("127.0.0.1", port, num_api_servers=1, log_level="warning", generate_client_file=False)
