"""Games that other processes play, so that this one is free while they step."""

from typing import Any, Self

from fortattack.envs.arena import Arena, Transition


class RemoteArena(Arena):
    """Its `step` comes in two calls, and parts of its games can step on their own."""

    _built_in = True

    def step(self, actions: dict[str, Any]) -> Transition:
        self.send(actions)
        return self.receive()

    def send(self, actions: dict[str, Any]) -> None:
        """Begin a step. Until `receive`, nothing else may be asked of these games."""
        raise NotImplementedError

    def receive(self) -> Transition:
        """Wait for the step to end."""
        raise NotImplementedError

    def part(self, games: slice) -> Self:
        """These adjacent games as an arena. It is a view: what happens to them there happens here too."""
        raise NotImplementedError
