"""The textbook service: the 2017 network in eager torch behind plain FastAPI. Untrained, as only speed counts."""

import io

import numpy as np
import torch
from fastapi import Body, FastAPI
from PIL import Image
from torch import Tensor, nn


def squash(s: Tensor) -> Tensor:
    square = s.square().sum(-1, keepdim=True)
    return square / (1 + square) * s / (square + 1e-9).sqrt()


class EinsumCapsules(nn.Module):
    """Class capsules as they are usually written, forming every vote."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.W = nn.Parameter(0.05 * torch.randn(inputs, 10, 8, 16))

    def forward(self, u: Tensor) -> Tensor:
        with torch.autocast(u.device.type, enabled=False):
            votes = torch.einsum("bid,ijde->bije", u.float(), self.W)
            b = votes.new_zeros(votes.shape[:3])
            for t in range(3):
                v = squash(torch.einsum("bij,bije->bje", b.softmax(2), votes))
                if t < 2:
                    b = b + torch.einsum("bje,bije->bij", v, votes)
        return v


def create_app() -> FastAPI:
    app = FastAPI()
    convolutions = nn.Sequential(nn.Conv2d(1, 256, 9), nn.ReLU(), nn.Conv2d(256, 256, 9, stride=2))
    classes = EinsumCapsules(1152)

    @app.post("/v1/classify")
    def classify(file: bytes = Body(media_type="application/octet-stream")) -> dict[str, object]:
        image = Image.open(io.BytesIO(file)).convert("L").resize((28, 28))
        with torch.inference_mode():
            features = convolutions(torch.tensor(np.asarray(image))[None, None] / 255)
            lengths = classes(squash(features.permute(0, 2, 3, 1).reshape(1, -1, 8)))[0].norm(dim=-1)
        return {"label": int(lengths.argmax()), "probabilities": lengths.tolist()}

    return app
