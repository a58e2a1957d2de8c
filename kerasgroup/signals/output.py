"""The folder that `signals` writes. It replaces its own files, unless someone has edited them."""

import hashlib
import os
from pathlib import Path

from kerasgroup.errors import UsageError
from kerasgroup.utils import files

FORMAT_VERSION = 1


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class SignalsFolder:
    """Making this checks that nothing would be lost, and writes nothing."""

    def __init__(self, path: files.PathLike) -> None:
        self.path = Path(path).expanduser()
        self.signals = self.path / "signals.csv"
        self.events = self.path / "events.csv"
        self.page = self.path / "signals.html"
        self._record = self.path / ".signals.json"
        if self.path.is_file():
            raise UsageError(f"--out names a folder, and {self.path} is a file.")
        is_known = files.holds(self._record, "digests")
        self._digests = files.read_json(self._record)["digests"] if is_known else []
        for file in (self.signals, self.events, self.page):
            files.check_replaceable(file, lambda own: _digest(own) in self._digests, "signals")

    def publish(self, staged: Path, destination: Path) -> None:
        """For `files.atomic`. The record comes first, so a crash never disowns a file."""
        self._digests = [*self._digests[-5:], _digest(staged)]
        files.write_json(self._record, {"format_version": FORMAT_VERSION, "digests": self._digests})
        os.replace(staged, destination)
