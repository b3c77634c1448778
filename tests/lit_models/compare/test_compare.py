import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier

from lit_models.cli import compare as command
from lit_models.cli import main
from lit_models.compare import models, remarks, splits
from lit_models.estimators.elm import PSOMLELMClassifier
from lit_models.report.baselines import BASELINES
from lit_models.report.repeated import document
from lit_models.run.data import Data
from lit_models.run.options import Resources, Settings
from lit_models.run.run import Run

FIXTURE = Path(__file__).parents[2] / "fixtures" / "comparison-1"


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    faulty = rng.permutation(120) % 2
    frame = pd.DataFrame(rng.normal(faulty[:, None], 1, (120, 3)), columns=["a", "b", "c"])
    frame["fault"] = np.array(["正常", "=crack"])[faulty]
    frame.to_csv("data.csv", index=False)
    return frame


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(document, "write_report", lambda *args, **kwargs: None)


def compare(*options, file="data.csv", out="out", repeats=3, asked="linear,elm"):
    chosen = ["--models", asked] if asked else []
    return main(["compare", file, "--out", out, "--repeats", str(repeats), *chosen, *options])


def read(path):
    return json.loads(Path(path).read_text(encoding="utf-8"))


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def runs_of(repeats=6, seed=0, **options):
    data = Data(files=["data.csv"], **options)
    source = splits.source_of(data)
    return [
        source.run(split.draw, Path("unused"), Settings(seed=split.seed), Resources())
        for split in splits.draw_splits(source, data, seed, repeats)
    ]


def break_linear(monkeypatch, seeds, error):
    linear = BASELINES["linear"]

    def fit(training):
        if training.seed in seeds:
            raise error
        return linear.fit(training)

    monkeypatch.setitem(BASELINES, "linear", linear._replace(fit=fit))


def test_the_version_is_the_packages(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"psotune {version('psosampler')}\n"


def test_from_a_file_to_the_tables_of_a_paper(monkeypatch, capsys):
    assert tuple(models.CONTENDERS) == command.MODELS
    monkeypatch.setattr("lit_models.sdae.recipes._ROWS_SEEN", 4_000)
    monkeypatch.setattr("lit_models.report.figures._FORMATS", {"svg": {}})
    quick = {"n_particles": 2, "n_iterations": 1, "final_iterations": 0}
    for name, value in quick.items():
        monkeypatch.setitem(PSOMLELMClassifier.__init__.__kwdefaults__, name, value)
    searches, make = [], Run.estimator
    monkeypatch.setattr(
        Run,
        "estimator",
        lambda run, **changes: searches.append(make(run, **changes)) or searches[-1],
    )
    name = "R&D_100%.csv"
    shutil.copy("data.csv", name)
    small = ["--trials", "2", "--folds", "1", "--ensemble", "1", "--jobs", "1"]
    asked = "default,untuned,classic,random,elm,pso-elm,linear"
    with monkeypatch.context() as patch:
        patch.setattr(document, "write_report", lambda *args, **kwargs: None)
        assert compare(*small, file=name, repeats=2, asked=asked) == 0
    # Two trials are both starts, so the three searches are one.
    results = read("out/results.json")
    assert "PSO-SDAE tried: Classic swarm, Random search." in results["cautions"][0]
    assert len(results["models"]) == 5
    for path in Path("out/fits").glob("2-*"):
        if (fit := read(path))["search"]:
            fit["search"]["positions"] = path.stem
            path.write_text(json.dumps(fit), encoding="utf-8")
    assert compare(*small, file=name, repeats=2, asked=asked) == 0

    out, err = capsys.readouterr()
    assert "holds 14 of 14 fits" in err and "14/14" in err and "Random search" in out
    samplers = [type(search.study_.sampler).__name__ for search in searches[:3]]
    assert samplers[2] == "RandomSampler" and [s.sampler for s in searches[:2]] == [
        "guided",
        "classic",
    ]
    others = [search.get_params() | {"sampler": None} for search in searches[:3]]
    assert others[0] == others[1] == others[2] and others[0]["n_jobs"] == 1

    results = read("out/results.json")
    assert len(results["models"]) == 7 and len(results["comparisons"]) == 6
    ours, truth = results["models"][0], [run.parts.test.y for run in runs_of(2)]
    hits = [read(f"out/fits/{i + 1}-default.json")["predictions"] == y for i, y in enumerate(truth)]
    assert ours["accuracy"]["value"] == pytest.approx(np.mean(hits)) and ours["seconds"] > 0

    book = openpyxl.load_workbook("out/report.xlsx")
    assert list(book["Scores"].values)[1][:3] == (
        "PSO-SDAE",
        "Accuracy",
        pytest.approx(np.mean(hits)),
    )
    header, *curves = book["Convergence"].values
    assert header == ("Trials", "PSO-SDAE", "Classic swarm", "Random search")
    best = [min(v for _, v, _ in search.history()[0] if v is not None) for search in searches[::3]]
    assert curves[-1][1] == pytest.approx(np.mean(best))
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert "R&amp;D" in page and "R&D" not in page and page.count("<img") == 2
    assert r"R\&D\_100\%.csv" in Path("out/tables.tex").read_text(encoding="utf-8")
    markdown = Path("out/tables.md").read_text(encoding="utf-8")
    assert f"| PSO-SDAE | {np.mean(hits):.1%}" in markdown and "on 1 core (" in markdown
    for told in ("30% of the rows", "drawn at random from each class", "A search has 2 trials."):
        assert markdown.count(told) == 2

    monkeypatch.setattr("lit_models.report.figures.draw", lambda *_: Figure(figsize=(0.1, 0.1)))
    assert compare(*small, "--jobs", "2", file=name, repeats=3, asked="linear") == 0
    assert [path.name for path in Path("out/figures").iterdir()] == ["mean_scores.svg"]
    assert "do not compare: 2 fits on 1 core" in Path("out/tables.tex").read_text(encoding="utf-8")


def test_it_goes_on_to_the_same_result(no_report, monkeypatch):
    assert compare(out="whole") == 0
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        break_linear(patch, [runs_of(2)[1].settings.seed], KeyboardInterrupt())
        compare(repeats=2)
    first = contents("out/fits")
    assert len(first) == 2
    assert compare(repeats=2) == 0
    Path("out/fits/2-elm.json").write_text('{"format_version": 1, "spl')
    assert compare() == 0
    assert first.items() <= contents("out/fits").items()
    resumed, whole = read("out/results.json"), read("whole/results.json")
    assert resumed["comparisons"] == whole["comparisons"] and resumed["splits"] == 3
    assert [m["accuracy"] for m in resumed["models"]] == [m["accuracy"] for m in whole["models"]]


def test_a_failure_loses_nothing_else_and_is_tried_again(no_report, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        break_linear(patch, [1, runs_of(2)[1].settings.seed], RuntimeError("no luck"))
        assert compare() == 0
        assert "Linear model failed on split 2: no luck" in capsys.readouterr().out
        assert [len(m["each_split"]) for m in read("out/results.json")["models"]] == [2, 3]
        assert compare("--seed", "1", out="never", repeats=1) == 1
    assert compare() == 0
    assert not read("out/results.json")["failures"]


def test_an_interrupted_mlp_is_not_stored(monkeypatch):
    def terminated(*_):
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(MLPClassifier, "_update_no_improvement_count", terminated)
    with pytest.raises(SystemExit, match="143"):
        compare(asked="mlp")
    assert not contents("out/fits")


def test_the_baselines_keep_to_the_jobs(no_report, monkeypatch):
    pools, trees, fit = [], [], RandomForestClassifier.fit

    def counted_fit(forest, *data):
        trees.append(forest.n_jobs)
        return fit(forest.set_params(n_estimators=2), *data)

    monkeypatch.setattr(RandomForestClassifier, "fit", counted_fit)
    monkeypatch.setattr(
        "lit_models.report.baselines.common.ThreadPoolExecutor",
        lambda threads: pools.append(threads) or ThreadPoolExecutor(threads),
    )
    assert compare("--jobs", "3", asked="svm,forest", repeats=1) == 0
    assert set(pools) == set(trees) == {3}


def test_what_undermines_the_scores_is_said(no_report, table):
    noise = table.assign(fault=np.random.default_rng(1).permutation(table["fault"]))
    noise.loc[0, "fault"] = "lone"
    noise.to_csv("data.csv", index=False)
    assert compare(asked="linear", repeats=4) == 0
    unscored, guessing = read("out/results.json")["cautions"]
    assert unscored == "Scored on no split, for lack of test rows: class 'lone'."
    assert "not clearly better than guessing" in guessing and "4 of the 4 splits" in guessing
    assert "only some splits: class 'b'" in remarks.on_classes({"a": 3, "b": 2}, 3)[0]


def test_what_holds_for_every_split_is_said_once(no_report, monkeypatch):
    monkeypatch.setitem(BASELINES, "svm", BASELINES["svm"]._replace(can_afford=lambda _: False))
    assert compare(asked="linear,elm,svm", repeats=2) == 0
    results = read("out/results.json")
    left_out, few_splits = results["cautions"]
    assert left_out.startswith("SVM was left out") and "only 1 degree of freedom" in few_splits
    assert results["models"][0]["note"].startswith("LogisticRegression")
    on_some = remarks.on_left_out({1: "Slow.", 2: "Slower."}, 4)
    assert on_some == "On split 2: Slow. It is missing from 2 of the 4 splits."


def test_the_models_with_fewer_components_are_named(no_report, monkeypatch):
    monkeypatch.setattr("lit_models.sdae.recipes._ROWS_SEEN", 1_000)
    small = ["--trials", "1", "--folds", "1", "--ensemble", "1", "--jobs", "1"]
    assert compare("--pca", "1", *small, asked="linear,default", repeats=1) == 0
    assert "1 principal component (--pca): PSO-SDAE. " in read("out/results.json")["cautions"][0]


def test_help_offers_nothing_that_is_refused(capsys):
    for name, is_offered in {"compare": False, "fit": True}.items():
        assert main([name, "--help"]) == 0
        assert ("--detect" in capsys.readouterr().out) == is_offered


def test_another_seed_has_other_splits():
    tested = {run.parts.test.digest() for seed in (0, 1) for run in runs_of(3, seed)}
    assert len(tested) == 6


def test_anothers_folder_is_left_alone(no_report, table, capsys):
    assert compare(asked="linear", repeats=1) == 0
    Path("mine").mkdir()
    Path("mine/tables.tex").write_text("mine")
    table.assign(a=table["a"] + 1).to_csv("other.csv", index=False)
    before = contents(".")
    refusals = {
        "These differ: data": lambda: compare(file="other.csv"),
        "trials (was None, now 5)": lambda: compare("--trials", "5"),
        "tables.tex, which is no comparison's": lambda: compare(out="mine"),
        "no --detect": lambda: compare("--detect"),
        "which is no run's": lambda: main(["fit", "data.csv", "--out", "out"]),
    }
    for cause, refused in refusals.items():
        assert refused() == 1 and cause in capsys.readouterr().err
    assert contents(".") == before


def test_a_stored_comparison_of_format_1_goes_on(monkeypatch, capsys):
    monkeypatch.setattr("lit_models.report.figures.draw", lambda *_: Figure(figsize=(0.1, 0.1)))
    shutil.copytree(FIXTURE, "stored")
    fits = contents("stored/out/fits")
    again = {"file": "stored/data.csv", "out": "stored/out", "asked": "default,linear"}
    assert compare("--trials", "2", repeats=2, **again) == 0
    assert contents("stored/out/fits") == fits
    assert read("stored/out/results.json")["comparisons"][0]["lead"] == pytest.approx(
        read(FIXTURE / "out" / "results.json")["comparisons"][0]["lead"]
    )
    Path("stored/out/comparison.json").write_text('{"format_version": 2}')
    assert compare(**again) == 1 and "later release" in capsys.readouterr().err


def test_a_quantity_leaves_out_the_elms(no_report, table, capsys):
    table.assign(fault=table["a"] + table["b"] ** 2).to_csv("data.csv", index=False)
    assert compare() == 0
    assert "Left out: ML-ELM, since the ELMs predict only classes." in capsys.readouterr().out
    (linear,) = read("out/results.json")["models"]
    assert linear["rmse"]["low"] < linear["rmse"]["value"] < linear["rmse"]["high"]
    assert {"linear", "svm", "random"} <= set(models.choose(None, "quantity", False)[0])


@pytest.mark.parametrize("option", ["--time=day", "--hold-out=load=2", "--test=later.csv"])
def test_one_test_set_counts_once(option, no_report, table, capsys):
    frame = table.assign(day=range(120), load=np.arange(120) % 3)
    frame[:80].to_csv("data.csv", index=False)
    frame[80:].to_csv("later.csv", index=False)
    assert compare(option, "--label", "fault", asked="linear", repeats=10) == 0
    assert "allows only 1 split, in place of 10" in capsys.readouterr().out
    accuracy = read("out/results.json")["models"][0]["accuracy"]
    assert len(contents("out/fits")) == 1 and accuracy["high"] - accuracy["low"] > 0.2


def test_the_first_split_is_that_of_fit_and_copies_stay_together(table):
    pd.concat([table, table[:40]]).to_csv("data.csv", index=False)
    data, runs = Data(files=["data.csv"]), runs_of()
    assert splits.digests(runs[0].parts) == splits.digests(data.part(data.read(), 0))
    assert len({run.parts.test.digest() for run in runs}) == 6
    assert not any(set(run.parts.train.X["a"]) & set(run.parts.test.X["a"]) for run in runs)


def test_few_groups_give_each_split_once(table):
    table.assign(machine=np.repeat(list("wxyz"), 30)).to_csv("data.csv", index=False)
    runs = runs_of(10, group="machine", reading={"label": "fault"})
    assert 2 < len({frozenset(run.parts.test.groups) for run in runs}) == len(runs) < 10
    assert not any(set(run.parts.train.groups) & set(run.parts.test.groups) for run in runs)


def test_blocks_move_and_keep_their_gaps():
    rng = np.random.default_rng(0)
    drift = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "c"]).ewm(alpha=0.1).mean()
    drift.assign(fault=np.repeat(["ok", "worn"], 200)).to_csv("data.csv", index=False)
    starts = set()
    for parts in (run.parts for run in runs_of(4)):
        place = pd.Index(parts.whole.X["a"]).get_indexer
        train, test = place(parts.train.X["a"]), place(parts.test.X["a"])
        assert np.abs(train[train < 200, None] - test[test < 200]).min() > 3
        starts.add(test[0])
    assert len(starts) > 2 and "a gap within each class" in parts.notes[0]
    assert runs_of(2, 0)[1].parts.test.digest() != runs_of(2, 1)[1].parts.test.digest()


def test_columns_are_chosen_on_each_splits_training_rows(table):
    table.assign(rare=np.where(np.arange(120) == 7, 2.5, 0)).to_csv("data.csv", index=False)
    runs = runs_of(8, reading={"label": "fault"})
    is_tested = [np.isclose(run.parts.test.X["a"], table["a"][7]).any() for run in runs]
    assert 0 < sum(is_tested) < 8
    assert [("rare" not in run.parts.train.X) for run in runs] == is_tested


def test_recordings_are_held_out_whole(no_report):
    rng = np.random.default_rng(0)
    Path("signals").mkdir()
    for name, size in {"ok": 1, "worn": 3}.items():
        for take in range(2):
            np.save(f"signals/{name}_{take}.npy", rng.normal(0, size, 64 * 12))
    options = ["--window", "64", "--names", "{class}_{take}"]
    assert compare(*options, file="signals", asked="linear", repeats=6) == 0
    results = read("out/results.json")
    assert results["splits"] == 4 and results["degrees_of_freedom"] == 2
    assert results["models"][0]["accuracy"]["value"] > 0.9
