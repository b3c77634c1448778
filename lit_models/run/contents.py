"""The files of a run's folder: their shapes, and how to tell that one is damaged."""

import math
import shutil
import zipfile
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from lit_models.novelty.threshold import FALSE_ALARMS
from lit_models.utils.files import Damaged, checked, format_version, read_json

FORMAT_VERSION = 2
MODEL, SCORED_MODEL = "model", "scored-model"  # the second, only where the first was refitted
ACCOUNTS = ("results.json", "report.html", "report.xlsx")
# How a whole file of each kind ends. A checksum would take the user's own edits for damage.
_ENDINGS = {".html": b"</html>", ".svg": b"</svg>", ".png": b"IEND"}
_ENDING_BYTES = 4096  # an editor may add something after the ending
T = TypeVar("T")


class Budget(msgspec.Struct):
    trials: int | None
    timeout: float | None = None

    def has_more_time_than(self, other: "Budget") -> bool:
        return (self.timeout or math.inf) > (other.timeout or math.inf)


class Delivery(msgspec.Struct, kw_only=True, frozen=True):
    """The options that shape the delivered model, and leave the search as it is."""

    false_alarms: float | None = None
    miss_cost: float = 1.0
    equal_costs: bool = False  # a miss cost of 1 was asked for; otherwise 1 stands for none
    healthy: str | None = None
    refit: bool = False

    @property
    def alarm_share(self) -> float:
        return FALSE_ALARMS if self.false_alarms is None else self.false_alarms

    @property
    def has_costs(self) -> bool:
        return self.miss_cost != 1 or self.equal_costs

    def completed(self) -> "Delivery":
        return msgspec.structs.replace(self, false_alarms=self.alarm_share)

    def is_met_by(self, stored: "Delivery | None") -> bool:
        """A model from before these options serves until one of them is given."""
        return self == USUAL_DELIVERY if stored is None else self.completed() == stored


USUAL_DELIVERY = Delivery()


class Search(msgspec.Struct, kw_only=True):
    """What results.json says of the search that made the model: its `summary()`, and the notes."""

    best_params: dict[str, Any]
    scoring: str = ""
    best_value: float | None = None
    n_trials: Annotated[int, msgspec.Meta(ge=0)]
    n_fits: int = 0
    search_seconds: float = 0.0
    device: str = ""
    ensemble_params: list[dict[str, Any]] = []
    hurried: bool = False
    unlabelled_rows: int = 0
    notes: list[str] = []


class Record(msgspec.Struct, kw_only=True):
    """run.json. Runs of release 0.2.0 and earlier lack the fields that have defaults."""

    format_version: int
    settings: dict[str, Any]
    study: dict[str, str] | None = None  # its name, and its database's
    budget: Budget | None  # of the command that finished the run; None until one has
    report: list[str] = []  # the figures and reports that it wrote
    search: Search | None = None  # kept here too, so that results.json can be written again
    delivery: Delivery | None = None
    replacing: bool = False  # from before a model is touched until its scores are written

    @property
    def scored_model(self) -> str:
        return SCORED_MODEL if self.delivery is not None and self.delivery.refit else MODEL


class _Results(msgspec.Struct):
    """What is read back from results.json, whatever the kind of run."""

    summary: str


def read_record(folder: Path) -> Record | None:
    return read_folder_record(folder / "run.json", Record, FORMAT_VERSION)


def read_folder_record(path: Path, kind: type[T], version: int) -> T | None:
    """The file that says whose a folder is; None if there is none."""
    if not path.exists():
        return None
    try:
        content = read_json(path)
        format_version(content, version, path)
        return checked(content, kind, path)
    except Damaged as error:
        # It alone says whose the folder is, so nothing there can safely be replaced.
        advice = "Restore it, or choose another --out"
        raise Damaged(path, f"{error.reason}. {advice}") from None


def scored_model(folder: Path) -> Path:
    """Where the model that has seen no test row is, even while the models are being replaced."""
    record = read_record(folder)
    if (folder / SCORED_MODEL / "model.json").exists():  # it is written first, and removed last
        return folder / SCORED_MODEL
    return folder / (MODEL if record is None else record.scored_model)


def read_results(folder: Path) -> dict[str, Any]:
    path = folder / "results.json"
    content = read_json(path)
    format_version(content, FORMAT_VERSION, path)
    checked(content, _Results, path)
    return content


def read_search(folder: Path) -> Search:
    return checked(read_results(folder), Search, folder / "results.json")


def report_files(folder: Path) -> dict[str, tuple[int, int]]:
    """Each figure and report in `folder`, with a stamp that changes when it is replaced."""
    stamps = {}
    for path in [folder / "report.html", folder / "report.xlsx", *folder.glob("figures/*")]:
        if path.is_file():
            status = path.stat()
            stamps[path.relative_to(folder).as_posix()] = (status.st_ino, status.st_mtime_ns)
    return stamps


def check_models(folder: Path, record: Record) -> None:
    """Raise `Damaged` if the delivered model or the scored one is missing or broken."""
    from lit_models.model import load

    for name in dict.fromkeys([MODEL] if record.replacing else [MODEL, record.scored_model]):
        path = folder / name / "model.json"
        if not path.is_file():
            raise Damaged(path, "it is missing")
        load(path.parent)


def remove_accounts(folder: Path, record: Record) -> None:
    """Remove the scores, reports and figures that the run wrote, and none of the user's."""
    written = set(record.report) & set(report_files(folder))
    for name in (*ACCOUNTS, *written):
        (folder / name).unlink(missing_ok=True)


def remove_model(path: Path) -> None:
    if path.exists():
        shutil.rmtree(path)


def check_report(folder: Path, record: Record) -> None:
    """Raise `Damaged` for the first of a finished run's other outputs that is missing or broken."""
    read_results(folder)
    for path in (folder / name for name in record.report):
        if not path.is_file():
            raise Damaged(path, "it is missing")
        if not _is_whole(path):
            raise Damaged(path, "it is cut short or overwritten")


def _is_whole(path: Path) -> bool:
    if path.suffix == ".xlsx":
        return zipfile.is_zipfile(path)
    if path.suffix in _ENDINGS:
        return _ENDINGS[path.suffix] in path.read_bytes()[-_ENDING_BYTES:]
    return True
