"""Run the tests with each dependency at the lowest version that pyproject.toml declares.

Use the oldest Python that the project supports, since old releases have no wheels for new ones.
Arguments that this script does not know go to pytest.
"""

import argparse
import subprocess
import sys
import tempfile
import tomllib
import venv
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]


def declared(project: dict, extras: Sequence[str]) -> list[Requirement]:
    """The requirements of `extras`, through those that name the project's other extras."""
    requirements = []
    for extra in extras:
        for requirement in map(Requirement, project["optional-dependencies"][extra]):
            if requirement.name == project["name"]:
                requirements += declared(project, sorted(requirement.extras))
            else:
                requirements.append(requirement)
    return requirements


def lowest_pins(project: dict, kept: Sequence[str] = ()) -> list[str]:
    """`name==version` for each lower bound that the tests install. `kept` pins take precedence."""
    pins = {}
    for requirement in [*map(Requirement, project["dependencies"]), *declared(project, ["test"])]:
        for bound in requirement.specifier:
            if bound.operator == ">=":
                pins[canonicalize_name(requirement.name)] = f"{requirement.name}=={bound.version}"
    for pin in kept:
        pins[canonicalize_name(Requirement(pin).name)] = pin
    return list(pins.values())


def run_tests(folder: Path, kept: Sequence[str], pytest_arguments: Sequence[str]) -> int:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    venv.create(folder, with_pip=True)
    python = folder / ("Scripts" if sys.platform == "win32" else "bin") / "python"
    # A bound whose release has no wheel is one that users cannot install either.
    install = [python, "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary", ":all:"]
    for command in (
        [*install, *lowest_pins(project, kept), "--editable", ".[test]"],
        [python, "-m", "pytest", *pytest_arguments],
    ):
        if status := subprocess.run(command, cwd=ROOT).returncode:
            return status
    return 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--keep",
        action="append",
        default=[],
        metavar="NAME==VERSION",
        help="install this version instead, such as a CPU build of torch",
    )
    parser.add_argument("--venv", type=Path, help="build the environment here, and leave it")
    args, for_pytest = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(run_tests(Path(args.venv or temporary).resolve(), args.keep, for_pytest))
