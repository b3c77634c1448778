"""A comparison's folder. It is locked as a run's is, and holds a file for each fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from lit_models.compare.fits import FORMAT_VERSION
from lit_models.report.repeated.document import TABLES
from lit_models.run.contents import ACCOUNTS, MODEL, read_folder_record
from lit_models.run.folder import Folder
from lit_models.tuning.settings import differences
from lit_models.utils.files import write_json

_RECORD, _FITS = "comparison.json", "fits"
_OUTPUTS = (_FITS, *ACCOUNTS, *TABLES, "figures")
_OF_A_RUN = ("run.json", MODEL)


class _Record(msgspec.Struct):
    format_version: int
    settings: dict[str, Any]


class ComparisonFolder(Folder):
    _how_to_go_on = "Finished fits are stored: run the same command to continue."

    def fit_path(self, split: int, model: str) -> Path:
        return self.path / _FITS / f"{split + 1}-{model}.json"

    @contextmanager
    def working(self) -> Iterator[None]:
        self.path.mkdir(parents=True, exist_ok=True)
        with self._interruptible(), self._locked():
            self._read()  # again, since another command may have had the folder
            record = _Record(FORMAT_VERSION, self.settings)
            write_json(self.path / _RECORD, msgspec.to_builtins(record))
            yield

    def _read(self) -> None:
        """Refuse the folder unless it is free or this comparison's."""
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file. Give --out a folder.")
        # In this order, because a command at work writes its record before any output.
        outputs = [name for name in (*_OF_A_RUN, *_OUTPUTS) if (self.path / name).exists()]
        stored = self._stored()
        if not outputs:  # another comparison that has left nothing behind gives way
            return
        if stored is None:
            raise ValueError(
                f"{self.path} holds {outputs[0]}, which is no comparison's. Choose another --out."
            )
        if changes := differences(stored.settings, self.settings):
            raise ValueError(
                f"{self.path} holds another comparison. These differ: {changes}. "
                "Choose another --out."
            )

    def _stored(self) -> _Record | None:
        return read_folder_record(self.path / _RECORD, _Record, FORMAT_VERSION)
