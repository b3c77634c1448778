from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lit_models.reading.patterns import NamePattern


@pytest.mark.parametrize(
    ("pattern", "path", "fields"),
    [
        ("{class}_{load}", "/data/B007_0.mat", {"class": "B007", "load": "0"}),
        ("{class}_{load}", "inner_race_0.csv.gz", {"class": "inner_race", "load": "0"}),
        ("{load}_{class}", "0_inner_race.csv", {"class": "inner_race", "load": "0"}),
        ("{class}_{size}", "ball_0.007.wav", {"class": "ball", "size": "0.007"}),
        ("{class}_{size}", "ball_0.007", {"class": "ball", "size": "0.007"}),
        ("{Class}_{load}HP", "ball_2hp.MAT", {"class": "ball", "load": "2"}),
        ("{class}_{load}.mat", "ball_2.MAT", {"class": "ball", "load": "2"}),
        ("{class}{size}_{}", "IR007_3.mat", {"class": "IR", "size": "007"}),
        ("{class}_*", "ball_2024_01_05.csv", {"class": "ball"}),
        ("{load}/{class}/*", "/data/2hp/ball/a.csv", {"class": "ball", "load": "2hp"}),
        ("{class}\\run {run}", "ball/Run 4.txt", {"class": "ball", "run": "4"}),
        ("{class} ({run})", "内圈 (2).csv", {"class": "内圈", "run": "2"}),
        ("{class}_{load}", "ball.mat", None),
        ("{class}.{load}", "ballx2.mat", None),
    ],
)
def test_fields(pattern, path, fields):
    assert NamePattern(pattern).read(PurePosixPath(path)) == fields


@pytest.mark.parametrize(
    ("pattern", "why"),
    [
        ("{class_{load}", "brace"),
        ("class_load", "no field"),
        ("{class}_{CLASS}", "twice"),
        ("{class}_{load:d}", "only a name"),
    ],
)
def test_bad_patterns(pattern, why):
    with pytest.raises(ValueError, match=why):
        NamePattern(pattern)


def test_misfits_are_named_and_a_guess_is_noted():
    pattern = NamePattern("{class}_{load}")
    paths = {name: PurePosixPath(name) for name in ("a_0.mat", "b_c_1.mat", "odd.mat")}
    with pytest.raises(ValueError, match="does not match 1 file: 'odd.mat'"):
        pattern.read_all(paths)
    del paths["odd.mat"]
    assert pattern.read_all(paths)[1] == ["By --names, 'b_c_1.mat' has class 'b_c', load '1'."]


@given(st.text("abC1._(+", min_size=1), st.text("ab1.", min_size=1), st.text("ab1", min_size=1))
def test_a_formatted_name_gives_its_fields_back(label, load, run):
    path = PurePosixPath(f"{run}_{label}_{load}.csv")
    fields = NamePattern("{run}_{class}_{load}").read(path)
    assert fields == {"run": run, "class": label, "load": load}
