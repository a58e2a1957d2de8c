"""The run folder, with one reader and one writer of each of its files."""

from kerasgroup.runs.folder import EXPORT_INFO, FORMAT_VERSION, Run, versions

__all__ = ["EXPORT_INFO", "FORMAT_VERSION", "Run", "versions"]
