"""The service's settings. Each is also an environment variable: CAPSNET_ and its name in capitals."""

import os
import re
from dataclasses import replace
from typing import Annotated, Any

from pydantic import Field, PositiveInt, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from capsnet.model.checkpoint.folder import Checkpoint, shipped_names
from capsnet.model.errors import CapsnetError
from capsnet.model.options import MAX_PIXELS, Device, EngineName

KIB, MIB = 1 << 10, 1 << 20

# The system holds a timeout as milliseconds in 32 bits.
_LONGEST_WAIT = 2_000_000
Seconds = Annotated[float, Field(gt=0, le=_LONGEST_WAIT)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CAPSNET_", env_ignore_empty=True, frozen=True)

    checkpoints: Annotated[list[str], NoDecode] = []
    # These are not named `host` and `port`, because Kubernetes sets CAPSNET_PORT for a Service named capsnet.
    http_host: str = "127.0.0.1"
    # Cloud Run and Heroku set PORT.
    http_port: int = Field(default_factory=lambda: os.environ.get("PORT") or 8000, ge=0, le=65535)  # type: ignore[assignment]
    workers: PositiveInt | None = None
    device: Device = "auto"
    engine: EngineName = "auto"
    api_key: SecretStr | None = None
    public_metrics: bool = False
    cors_origins: Annotated[list[str], NoDecode] = []
    root_path: str = Field(default="", pattern=r"^(/[\w.~-]+)*$")
    access_log: bool = True

    max_body_bytes: PositiveInt = 32 * MIB
    max_image_pixels: PositiveInt = Field(default=MAX_PIXELS, le=89_000_000)  # Pillow's limit is just above
    max_decode_bytes: PositiveInt = 360 * MIB
    max_request_pixels: PositiveInt = 512_000_000
    max_batch_files: PositiveInt = 256
    max_routing_files: PositiveInt = 32

    queue_requests: PositiveInt = 256
    queue_bytes: PositiveInt = 64 * MIB
    queue_pixels: PositiveInt = 128_000_000
    receive_buffer_bytes: int = Field(default=64 * KIB, ge=0, le=1024 * MIB)

    header_timeout: Seconds = 10
    stall_timeout: Seconds = 10
    upload_timeout: Seconds = 120
    hang_timeout: Seconds = Field(default=20, ge=1)
    drain_seconds: int = Field(default=0, ge=0, le=_LONGEST_WAIT // 4)
    shutdown_timeout: PositiveInt = Field(default=20, le=_LONGEST_WAIT // 2)

    @field_validator("checkpoints", "cors_origins", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value

    @field_validator("root_path", mode="before")
    @classmethod
    def _slashes(cls, value: str) -> str:
        return f"/{value.strip('/')}".rstrip("/")

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key is None:
            return None
        text = key.get_secret_value().strip()  # a secret made from a file often ends in a newline
        if not re.fullmatch(r"[ -~]+", text):
            raise ValueError("must be printable ASCII, and not blank")
        return SecretStr(text)


def read_settings(**options: Any) -> Settings:
    """The environment's settings, overridden by the options that are not None."""
    try:
        return Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        raise CapsnetError(f"bad setting {name} (CAPSNET_{name.upper()}): {first['msg']}") from None


def open_checkpoints(settings: Settings) -> list[Checkpoint]:
    """Each entry is `[NAME=]CHECKPOINT`. With none, every shipped model."""
    checkpoints: dict[str, Checkpoint] = {}
    for entry in settings.checkpoints or shipped_names():
        named = re.fullmatch(r"([^/\\=]+)=(.+)", entry)
        checkpoint = replace(Checkpoint.open(named[2]), name=named[1]) if named else Checkpoint.open(entry)
        if checkpoints.setdefault(checkpoint.name, checkpoint) is not checkpoint:
            raise CapsnetError(f"two models are named {checkpoint.name!r}: give one as NAME=CHECKPOINT")
    return list(checkpoints.values())
