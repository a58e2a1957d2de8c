"""Compiled steps that serve one run after another."""

import gc
from collections.abc import Sequence
from typing import Any

from kerasgroup.models import PairModel
from kerasgroup.training import checkpoints, loop
from kerasgroup.training.session import Session
from kerasgroup.training.together import JoinedBatches, Together


class Engines:
    """Keeps the last compiled step, for further runs that differ in the seed alone."""

    def __init__(self) -> None:
        self._key: Any = None
        self._engine: Any = None

    def _release(self) -> None:
        """A model is full of cycles, so its copy of the data would otherwise stay on the GPU."""
        if self._engine is not None:
            self._engine.release_data()
            self._key = self._engine = None
            gc.collect()

    def train(self, sessions: Sequence[Session]) -> list[PairModel]:
        """Trains opened runs that are at one step, together. Returns models with their weights."""
        settings, source, step = sessions[0].settings, sessions[0].source, sessions[0].step
        # A user's class may have put its seed into the compiled step.
        seed = settings.seed if ":" in settings.method else None
        key = (settings.flat() | {"seed": seed}, source.fingerprint, len(sessions))
        if key != self._key:
            self._release()
            members = [session.settings.make_model(source, True) for session in sessions]
            self._key, self._engine = key, Together(members) if members[1:] else members[0]
        members = getattr(self._engine, "members", [self._engine])
        for member, session in zip(members, sessions, strict=True):
            checkpoints.assign(member, checkpoints.values(session.model))
        streams = [session.pairs for session in sessions]
        pairs = JoinedBatches(streams) if streams[1:] else streams[0]
        # After a failure JAX's variables may be gone, so the engine is not used again.
        self._key = None
        loop.fit(self._engine, pairs, settings, [session.run for session in sessions], step)
        self._key = key
        return members
