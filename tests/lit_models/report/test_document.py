import base64
import warnings
from html.parser import HTMLParser
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn import metrics

from lit_models.report import History, score_baselines, score_quantity, write_report
from lit_models.report.workbook import write_workbook

CLASSES = ["<script>x</script>", "=SUM(A1)", "_$a^$", "过热", "{{ 7*7 }}"]
COLUMNS = ["<img src=x>", "=1+1", "_$b_$", "http://a.example"]
FIGURES = [
    "confusion",
    "roc",
    "reliability",
    "feature_importance",
    "learned_features",
    "noise",
    "convergence",
]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.texts.append(data.strip())


def write(folder, model, X_train, y_train, X_test, y_test, scores):
    with warnings.catch_warnings(action="error"):
        return write_report(
            folder,
            model=model,
            X_train=X_train,
            y_train=y_train,
            X_test=X_test,
            y_test=y_test,
            scores=scores,
            history=History([(0, 0.4, 0), (1, None, 0), (2, 0.3, 1)], "brier", "minimize"),
            best_params={"n1": 36, "lr": 0.003, "scaling": "=bins"},
            reading="Label: <u>state</u>\n  150 rows",
            notes=["A <em>note</em>."],
            title="</title><i>.csv",
        )


@pytest.fixture(scope="module")
def run(tmp_path_factory, linear_model, scored):
    """Awkward names, a text column, gaps, and a class missing from each side of the split."""
    rng = np.random.default_rng(0)
    codes = np.r_[np.arange(100) % 4, 1 + np.arange(48) % 4]
    X = pd.DataFrame(rng.normal(size=(148, 4)) + 3 * np.eye(5, 4)[codes], columns=COLUMNS)
    X[COLUMNS[3]] = np.where(X[COLUMNS[3]] > 1.5, "high", "low")
    X = X.mask(rng.random(X.shape) < 0.05)
    X[COLUMNS[0]] = X[COLUMNS[0]].astype("Float64")
    y = np.array(CLASSES)[codes]
    split = X[:100], y[:100], X[100:], y[100:]
    model = linear_model(*split[:2])
    scores = [scored(model, *split[2:]), *score_baselines(*split, models=["svm"])]
    path = write(tmp_path_factory.mktemp("run"), model, *split, scores)
    book = openpyxl.load_workbook(path.with_suffix(".xlsx"))
    return SimpleNamespace(
        folder=path.parent, page=Page(path), book=book, model=model, X=X[100:], y=y[100:]
    )


def test_page_is_self_contained(run):
    links = [a[key] for _, a in run.page.tags for key in ("src", "href") if key in a]
    assert all(link.startswith("data:") for link in links)
    images = [base64.b64decode(a["src"].split(",")[1]) for tag, a in run.page.tags if tag == "img"]
    assert images == [(run.folder / "figures" / f"{name}.svg").read_bytes() for name in FIGURES]
    assert all(ElementTree.fromstring(image).tag.endswith("svg") for image in images)
    assert {path.stem for path in run.folder.glob("figures/*.png")} == set(FIGURES)
    assert {path.name for path in run.folder.iterdir()} == {"figures", "report.html", "report.xlsx"}


def test_names_stay_text_in_the_page(run):
    assert {"script", "u", "em"}.isdisjoint(tag for tag, _ in run.page.tags)
    assert {*CLASSES, "</title><i>.csv", "A <em>note</em>."} <= set(run.page.texts)
    assert "Label: <u>state</u>\n  150 rows" in run.page.texts


def test_page_gives_scores_and_cautions(run):
    assert f"{metrics.accuracy_score(run.y, run.model.predict(run.X)):.1%}" in run.page.texts
    text = " ".join(run.page.texts)
    assert f"Not in the test rows, so not checked at all: “{CLASSES[0]}”" in text
    assert f"counted as wrong for every model: “{CLASSES[4]}”" in text
    assert "SVM ties with Ours" in text


def test_workbook_holds_the_plotted_numbers(run):
    head, *rows = run.book["Confusion"].values
    expected = metrics.confusion_matrix(run.y, run.model.predict(run.X), labels=head[1:])
    assert [list(row[1:]) for row in rows] == expected.tolist()
    proba = pd.DataFrame(run.model.predict_proba(run.X), columns=run.model.classes_)
    areas = {name: area for _, name, area in list(run.book["AUC"].values)[1:]}
    assert areas == pytest.approx(
        {name: metrics.roc_auc_score(run.y == name, proba[name]) for name in CLASSES[1:4]}
    )
    assert {row[1] for row in list(run.book["Feature importance"].values)[1:]} == set(COLUMNS)
    assert [row[2] for row in run.book["Convergence"].values] == ["Fitness", 0.4, None, 0.3]
    assert run.book["Learned features"].max_row == 1 + len(run.y)
    clean = [row[2] for row in run.book["Noise"].values if row[1] == 0]
    accuracies = [row[2] for row in run.book["Scores"].values if row[1] == "Accuracy"]
    assert clean == pytest.approx(accuracies)


def test_workbook_has_no_formula_or_link(run):
    cells = [cell for sheet in run.book for row in sheet for cell in row]
    assert {cell.data_type for cell in cells} <= {"s", "n", "b"}
    assert not any(cell.hyperlink for cell in cells)


def test_awkward_cells_come_back_as_written(tmp_path):
    names = ["=1+1", "{=A1}", "@x", "007", "<r><t>x</t></r>", "mailto:a@a.example", " padded "]
    write_workbook(tmp_path / "book.xlsx", {"S": pd.DataFrame({"=head": names})})
    column = openpyxl.load_workbook(tmp_path / "book.xlsx")["S"]["A"]
    assert [(cell.value, cell.data_type) for cell in column] == [
        (n, "s") for n in ["=head", *names]
    ]


def test_arrays_and_a_single_test_row(tmp_path, linear_model, scored):
    X, y = np.arange(20.0).reshape(-1, 1), np.arange(20) >= 10
    model = linear_model(X, y)
    page = Page(write(tmp_path, model, X, y, X[:1], y[:1], [scored(model, X[:1], y[:1])]))
    assert any("only one class" in text for text in page.texts)


def test_the_report_of_a_quantity(tmp_path, linear_regressor):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 4)), columns=COLUMNS)
    y = 1e-7 * (X[COLUMNS[1]] + rng.normal(size=200) / 3).to_numpy()
    split = X[:120], y[:120], X[120:], y[120:]
    model, true = linear_regressor(*split[:2]), y[120:]
    guess, ends = model.predict(X[120:]), model.predict_interval(X[120:])
    rivals = score_baselines(*split, models=["boosting"], task="quantity")
    scores = [score_quantity("<u>Ours", true, guess, ends), *rivals]
    path = write(tmp_path, model, *split, scores)

    page, rmse = Page(path), metrics.root_mean_squared_error(true, guess)
    assert {f"{rmse:.3e}", f"{metrics.r2_score(true, guess):.3f}"} <= set(page.texts)
    inside = np.mean((ends[:, 0] <= true) & (true <= ends[:, 1]))
    assert any(f"interval of <u>Ours covers {inside:.1%}" in text for text in page.texts)
    assert "u" not in dict(page.tags)
    images = [base64.b64decode(a["src"].split(",")[1]) for tag, a in page.tags if tag == "img"]
    names = ["predicted", "residuals", "coverage", "feature_importance", "noise", "convergence"]
    assert images == [(tmp_path / "figures" / f"{name}.svg").read_bytes() for name in names]

    book = pd.read_excel(path.with_suffix(".xlsx"), sheet_name=None, engine="openpyxl")
    np.testing.assert_allclose(book["Predicted"][["True", "Predicted"]], np.c_[true, guess])
    np.testing.assert_allclose(book["Residuals"]["Residual"], true - guess)
    bands = book["Coverage"]
    assert np.average(bands["Coverage"], weights=bands["Test rows"]) == pytest.approx(inside)
    assert book["Feature importance"]["Feature"][0] == COLUMNS[1]
    clean = book["Noise"].query("Noise == 0")["RMSE"]
    np.testing.assert_allclose(clean, [rmse, rivals[0].rmse.value])


@pytest.mark.parametrize("y", [np.arange(20.0) ** 2, np.full(20, 5.0), np.zeros(20)])
def test_a_quantity_with_a_single_test_row(tmp_path, linear_regressor, y):
    X = np.arange(20.0).reshape(-1, 1)
    model = linear_regressor(X, y)
    ours = score_quantity("Ours", y[:1], model.predict(X[:1]), model.predict_interval(X[:1]))
    scores = [ours, score_quantity("Rival", y[:1], y[:1])]
    page = Page(write(tmp_path, model, X, y, X[:1], y[:1], scores))
    assert any("only one value" in text for text in page.texts)
    assert not any("nan" in attributes.get("style", "") for _, attributes in page.tags)


def test_scores_of_another_task_are_refused(tmp_path, run):
    scores = [score_quantity("Ours", np.arange(48), np.arange(48))]
    with pytest.raises(ValueError, match="task is classes"):
        write(tmp_path, run.model, run.X, run.y, run.X, run.y, scores)


def test_scores_of_other_rows_are_refused(tmp_path, run, scored):
    scores = [scored(run.model, run.X[:5], run.y[:5])]
    with pytest.raises(ValueError, match="differ in length"):
        write(tmp_path, run.model, run.X, run.y, run.X, run.y, scores)
    assert not list(tmp_path.iterdir())
