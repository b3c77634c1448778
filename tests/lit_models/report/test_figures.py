import matplotlib
import numpy as np
import pytest
from matplotlib import font_manager, style
from matplotlib.text import Text
from PIL import Image

from lit_models.report import History, charts, figures, save_figures, score, score_quantity
from lit_models.report.lettering import Lettering
from lit_models.report.sections import sections
from lit_models.report.style import STYLE

# Matplotlib warns of every missing glyph and of a layout that does not fit.
pytestmark = pytest.mark.filterwarnings("error")
HISTORY = History([(i, 0.9 - 1 / (i + 2), i // 4) for i in range(12)])


def scores_of(classes):
    proba = np.random.default_rng(0).dirichlet(np.ones(len(classes)), 3 * len(classes))
    return score("m", classes * 3, np.array(classes)[proba.argmax(axis=1)], proba, classes=classes)


def texts(chart, words):
    with style.context(["default", STYLE, {"font.family": words.families}]):
        figure = figures.draw(chart, words)
        left, bottom, right, top = figure.get_tightbbox().extents
        width, height = figure.get_size_inches()
        assert min(left, bottom, width - right, height - top) > -0.02, "something is cut off"
    return [text for text in figure.findobj(Text) if text.get_text()]


def test_files_and_key_without_a_chinese_font(tmp_path, monkeypatch):
    monkeypatch.setattr(font_manager, "findSystemFonts", list)
    with matplotlib.rc_context({"text.usetex": True}):  # the user's settings stay out, and stay
        paths = save_figures(tmp_path, scores_of(["ok", "过热"]), HISTORY)
        assert matplotlib.rcParams["text.usetex"]
    names = {f"{n}.{kind}" for n in ("convergence", "confusion", "roc") for kind in ("png", "svg")}
    assert {p.name for p in paths} == {p.name for p in tmp_path.iterdir()} == names | {"key.txt"}
    with Image.open(tmp_path / "roc.png") as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.1)
    assert "Class #2\t过热" in (tmp_path / "key.txt").read_text(encoding="utf-8")

    ok = scores_of(["a", "b"])
    figures.save(tmp_path, [], Lettering(ok.classes, {}, []), ok.classes)
    assert not (tmp_path / "key.txt").exists()


def test_chinese_is_drawn_where_a_font_has_it():
    scores = scores_of(["正常", "高能放电"])
    words = Lettering(scores.classes, {}, [])
    if len(words.families) == 1:
        pytest.skip("needs a CJK font")
    assert {"正常", "高能放电"} <= {t.get_text() for t in texts(charts.confusion(scores), words)}
    assert not words.key


@pytest.mark.parametrize("chart", [charts.confusion, charts.roc])
def test_names_are_not_markup(chart):
    scores = scores_of(["_hidden", r"$\bad{$", "<b>&amp;"])
    drawn = texts(chart(scores), Lettering(scores.classes, {}, []))
    for name in scores.classes:
        assert any(t.get_text().startswith(name) and not t.get_parse_math() for t in drawn)


@pytest.mark.parametrize("classes", [2, 26, 120])
def test_many_long_names_fit_and_stay_distinct(classes):
    scores = scores_of([f"Bearing fault of type {i} in the outer race" for i in range(classes)])
    words = Lettering(scores.classes, {}, [])
    assert len(set(words.classes)) == classes
    assert all(f" {i} " in label for i, label in enumerate(words.classes))
    assert dict(words.key) == dict(zip(words.classes, scores.classes, strict=True))
    for chart in (charts.confusion, charts.roc):
        assert texts(chart(scores), words)


@pytest.mark.parametrize("trials", [[], [(0, None, 0)]])
def test_a_search_without_scores_says_so(trials):
    drawn = texts(charts.convergence(History(trials)), Lettering([], {}, []))
    assert "No trial gave a score" in [text.get_text() for text in drawn]


@pytest.mark.parametrize(
    ("fitness", "label"),
    [
        ("rmse", "RMSE"),
        ("mae", "MAE"),
        ("r2", "R²"),
        ("roc_auc", "ROC AUC"),
        ("average_precision", "average precision"),
        ("my_$cost$", "my $cost$"),
        ("<lambda>", "custom score"),
    ],
)
def test_the_convergence_names_any_scoring(fitness, label):
    chart = charts.convergence(History(HISTORY.trials, fitness))
    assert f"scored by {label} on" in chart.caption
    assert f"Validation {label}" in [t.get_text() for t in texts(chart, Lettering([], {}, []))]


@pytest.mark.parametrize(("unit", "power"), [(1e-12, "1e-12"), (1e200, "1e198"), (1, None)])
def test_huge_and_tiny_units_move_to_the_label(unit, power):
    y = unit * np.linspace(2, 9, 70)
    scores = score_quantity("m", y, 1.1 * y, np.c_[y - unit, y + unit])
    for chart in sections([scores]).charts():
        drawn = [text.get_text() for text in texts(chart, Lettering([], {}, []))]
        suffix = f" (\N{MULTIPLICATION SIGN} {power})" if power else ""
        assert f"Predicted value{suffix}" in drawn
        assert not any("000,000" in text or "0.000" in text for text in drawn)


def test_a_quantity_without_an_interval_has_no_coverage_figure(tmp_path):
    paths = save_figures(tmp_path, score_quantity("m", [1, 2, 3], [1, 2, 4]), HISTORY)
    assert {path.stem for path in paths} == {"convergence", "predicted", "residuals"}


def test_the_files_are_the_same_on_any_number_of_cores(tmp_path):
    scores = scores_of(["a", "b"])
    alone, shared = (save_figures(tmp_path / str(n), scores, HISTORY, n_jobs=n) for n in (1, 2))
    assert [path.name for path in alone] == [path.name for path in shared]
    assert [path.read_bytes() for path in alone] == [path.read_bytes() for path in shared]


def test_a_failed_write_keeps_the_earlier_file(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError("No space left on device")

    (tmp_path / "convergence.png").write_bytes(b"earlier")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(OSError, match="No space"):
        save_figures(tmp_path, scores_of(["a", "b"]), HISTORY)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]
