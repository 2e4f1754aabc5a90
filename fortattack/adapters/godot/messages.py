"""The replies of a Godot RL game. Nothing trusts the game: whatever does not fit is `Nonsense`."""

import re
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

Reply = TypeVar("Reply", bound=Struct)
Size = Annotated[int, Meta(ge=1)]
Name = Annotated[str, Meta(pattern=r"^[^\x00-\x1f\x7f-\x9f\u2028\u2029]{1,100}\Z")]


class Nonsense(Exception):
    """The message completes "the game sent ..."."""


class Sensor(Struct):
    space: Literal["box", "discrete"]
    size: Size | Annotated[list[Size], Meta(min_length=1, max_length=8)]

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.size,) if isinstance(self.size, int) else tuple(self.size)


class Head(Struct):
    action_type: Literal["discrete", "continuous"]
    size: Size


Sensors = Annotated[dict[Name, Sensor], Meta(min_length=1)]
Heads = Annotated[dict[Name, Head], Meta(min_length=1)]


class EnvInfo(Struct, tag="env_info"):
    n_agents: Annotated[int, Meta(ge=1, le=4096)]
    observation_space: Sensors | list[Sensors]  # one for all agents, or one for each
    action_space: Heads | list[Heads]
    agent_policy_names: list[Name] = []


class Reset(Struct, tag="reset"):
    obs: list[Any] | dict[str, Any]
    info: list[dict[str, Any]] | dict[str, dict[str, Any]] = []


class Step(Reset, tag="step", kw_only=True):
    reward: list[float] | dict[str, float]
    done: list[bool] | dict[str, bool]


class Call(Struct):
    returns: Any


def parse(body: bytes, kind: type[Reply]) -> Reply:
    try:
        return msgspec.json.decode(body.decode(), type=kind, strict=False)  # Godot may write 2 as 2.0
    except msgspec.ValidationError as error:
        raise Nonsense(f"a reply that does not fit the protocol: {repr(str(error))[1:-1]:.200}") from None
    except UnicodeDecodeError as error:
        raise Nonsense(f"a reply that is not UTF-8, at byte {error.start}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        at = int(found[1]) if (found := re.search(r"byte (\d+)", str(error))) else 0
        raise Nonsense(f"a reply that is not JSON, near {body[max(at - 30, 0) : at + 30]!r}") from None
