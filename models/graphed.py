"""The tuned path on a GPU: plain PyTorch, recorded once as a CUDA graph and launched whole.

These networks are so small that launching their hundreds of operations one by one takes longer than running them.
"""

import gc
import threading
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

from models.network import Inputs

_FEWEST_GAMES, _MOST_GRAPHS = 64, 32
_recording = threading.Lock()


class Graphs:
    """Graphs of a network's functions, by the shapes of their inputs. They hold until a weight is moved."""

    def __init__(self) -> None:
        self._graphs: dict[Hashable, tuple[Any, Inputs, Tensor]] = {}
        self._lock = threading.Lock()

    def run(self, function: Callable[[Inputs], Tensor], inputs: Inputs, name: Hashable) -> Tensor:
        """`function(inputs)`, with dead games added up to a power of two, so that a few graphs serve every batch.

        `name` stands for the function, and for any number that it reads from outside a tensor.
        """
        games = len(inputs["alive"])
        size = 1 << (max(games, _FEWEST_GAMES) - 1).bit_length()
        key = name, size, *((part, tensor.shape[1:], tensor.dtype) for part, tensor in inputs.items())
        with self._lock, torch.cuda.device(inputs["alive"].device):
            if key not in self._graphs:
                if len(self._graphs) == _MOST_GRAPHS:  # a setting that changes at each update would fill the GPU
                    self._graphs.clear()
                blank = {part: tensor.new_zeros(size, *tensor.shape[1:]) for part, tensor in inputs.items()}
                self._graphs[key] = self._record(function, blank)
            graph, given, result = self._graphs[key]
            torch._foreach_copy_([tensor[:games] for tensor in given.values()], list(inputs.values()))
            if games < size:
                torch._foreach_zero_([tensor[games:] for tensor in given.values()])
            graph.replay()
            return result.clone()

    def _record(self, function: Callable[[Inputs], Tensor], blank: Inputs) -> tuple[Any, Inputs, Tensor]:
        """The graphs share their memory, as each result is copied before the next runs."""
        graph, pool = torch.cuda.CUDAGraph(), next((other.pool() for other, _, _ in self._graphs.values()), None)
        with _recording:
            stream, collects = torch.cuda.Stream(), gc.isenabled()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                function(blank)  # libraries set themselves up on first use, which cannot be recorded
                gc.disable()  # nor can the freeing of a dropped player's graphs
                graph.capture_begin(pool, capture_error_mode="thread_local")
                try:
                    result = function(blank)
                finally:
                    graph.capture_end()
                    if collects:
                        gc.enable()
            torch.cuda.current_stream().wait_stream(stream)
        return graph, blank, result
