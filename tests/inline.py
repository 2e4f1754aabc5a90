"""PettingZoo games played in the tests' own process, by the code that a worker runs. A real one takes half a second.

This is for tests of what is learnt or measured. A test of imports, crashes or processes needs real workers.
"""

import random
import sys
from contextlib import contextmanager

import pytest
from numpy.random import get_bit_generator, set_bit_generator

from fortattack.envs.pettingzoo import factory, memory, worker


class InlinePool:
    """Runs the workers' batches in this process, where a test can look at the games."""

    def __init__(self, name, size, timeout):
        self.memory, self.batches = memory.new_handle(), [worker.Batch(lambda: None) for _ in range(size)]

    def ask(self, commands, timeout=None):
        return [getattr(self.batches[index], method)(*rest) for index, (method, *rest) in commands.items()]

    def send(self, commands):
        return commands

    def receive(self, request):
        return self.ask(request)

    def close(self):
        if self.batches:
            memory.release(self.memory)
        self.batches = []


class TidyPool(InlinePool):
    """As a worker would, it leaves this process's global generators alone."""

    def ask(self, commands, timeout=None):
        python, numpy = random.getstate(), get_bit_generator()
        try:
            return super().ask(commands, timeout)
        finally:
            random.setstate(python)
            set_bit_generator(numpy)


@contextmanager
def inline_workers():
    """Yields the pools that are opened within it. The games' files are forgotten afterwards."""
    pools, imported = [], []

    def open_pool(*arguments):
        pools.append(TidyPool(*arguments))
        return pools[-1]

    def import_file(path, original=factory._import_file):
        imported.append(original(path))
        return imported[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fortattack.envs.pettingzoo.arena.WorkerPool", open_pool)
        patch.setattr("fortattack.envs.pettingzoo.randomness._torch_generator", lambda: None)  # as in a worker
        patch.setattr(factory, "_import_file", import_file)
        patch.setattr(sys, "path", sys.path.copy())
        patch.setattr(sys, "meta_path", sys.meta_path.copy())
        try:
            yield pools
        finally:
            factory._find.cache_clear()
            for module in imported:
                sys.modules.pop(module.__name__, None)
