"""Every setting, from a flag or from an environment variable named HEADSCOPE_<FIELD>."""

import ipaddress
from pathlib import Path
from typing import Annotated, Any, Literal

import psutil
from pydantic import ByteSize, Field, TypeAdapter, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from headscope.app.limits import LIMITS

LEAST_MEMORY = 2 << 30
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def _usual_memory(settings: dict[str, Any]) -> ByteSize:
    """Three quarters of what the computer or the container has, or more if a given model cache needs it."""
    stated = (path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists())
    installed = min([psutil.virtual_memory().total, *(int(each) for each in stated if each.isdecimal())])
    return ByteSize(max(installed * 3 // 4, LEAST_MEMORY + (settings.get("model_cache") or 0)))


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HEADSCOPE_", frozen=True)

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    device: str = Field("cpu", pattern=r"^(cpu|mps|cuda(:\d+)?)$")
    models: Annotated[tuple[str, ...], NoDecode] = ()  # folders or hub names, offered beside the catalogue
    allow: Literal["any", "catalogue", "downloaded", "named"] | None = (
        None  # by default, as is safe for the host
    )
    root_path: str = Field("", pattern=r"^(/[\w.~-]+)*$")
    model_cache: ByteSize | None = None  # by default, two thirds of `memory`
    trace_cache: ByteSize = ByteSize(2 << 30)
    memory: ByteSize = Field(default_factory=_usual_memory)
    classroom: bool = False
    workers: int = Field(2, ge=1)
    queue: int = Field(256, ge=1)
    connections: int = Field(4000, ge=1)
    limits: Annotated[dict[str, Annotated[float, Field(ge=1, allow_inf_nan=False)]], NoDecode] = {}

    @model_validator(mode="before")
    @classmethod
    def _classroom_is_on_the_network(cls, given: dict[str, object]) -> dict[str, object]:
        return (
            {"host": "0.0.0.0", **given}
            if TypeAdapter(bool).validate_python(given.get("classroom", False))
            else given
        )

    @field_validator("models", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return (
            [each.strip() for each in value.split(",") if each.strip()] if isinstance(value, str) else value
        )

    @field_validator("limits", mode="before")
    @classmethod
    def _named(cls, value: Any) -> object:
        given = value.split(",") if isinstance(value, str) else value
        changes = (
            given
            if isinstance(given, dict)
            else dict(each.strip().partition("=")[::2] for each in given if each)
        )
        if unknown := changes.keys() - LIMITS.keys():
            raise ValueError(
                f"there is no limit {unknown.pop()}. Write NAME=VALUE with one of {', '.join(LIMITS)}"
            )
        return changes

    @field_validator("memory")
    @classmethod
    def _holds_a_model(cls, memory: ByteSize) -> ByteSize:
        if memory < LEAST_MEMORY:
            raise ValueError("Python and one small model need at least 2GiB. Give a size such as 4GiB")
        return memory

    @field_validator("models")
    @classmethod
    def _folders_exist(cls, models: tuple[str, ...]) -> tuple[str, ...]:
        for each in models:
            if (each.startswith((".", "/", "~")) or each.count("/") > 1) and not Path(
                each
            ).expanduser().is_dir():
                raise ValueError(f"there is no folder {each}")
        names = [path.resolve().name for each in models if (path := Path(each).expanduser()).is_dir()]
        if len(set(names)) < len(names):
            raise ValueError("two folders have the same name, which is what the page and the API call them")
        return models

    @property
    def is_private(self) -> bool:
        """Whether only this computer can reach the server."""
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def sources(self) -> dict[str, str | Path]:
        """The operator's own models by name. A folder goes by its last part, so no path reaches a visitor."""
        paths = {each: Path(each).expanduser() for each in self.models}
        return dict(
            (path.resolve().name, path) if path.is_dir() else (each, each) for each, path in paths.items()
        )
