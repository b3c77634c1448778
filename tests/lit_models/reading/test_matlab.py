import matio
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

from lit_models import read_table


@pytest.fixture
def mat(tmp_path):
    def save(**variables):
        scipy.io.savemat(tmp_path / "data.mat", variables)
        return tmp_path / "data.mat"

    return save


def cells(values):
    array = np.empty(len(values), dtype=object)
    array[:] = list(values)
    return array


LAYOUTS = {
    "matrix and vector": lambda X, y: {"fea": X, "gnd": y},
    "labels last": lambda X, y: {"data": np.c_[X, y]},
    "labels first": lambda X, y: {"data": np.c_[y, X]},
    "samples in columns": lambda X, y: {"data": np.c_[X, y].T},
    "one-hot": lambda X, y: {"wineInputs": X.T, "wineTargets": np.eye(3)[y - 1].T},
    "plus and minus one": lambda X, y: {"P": X, "T": 2 * np.eye(3)[y - 1] - 1},
    "labels twice": lambda X, y: {"data": np.c_[X, y], "Y": y},
    "struct": lambda X, y: {"s": {"X": X, "y": y}},
    "sparse": lambda X, y: {"X": scipy.sparse.csc_array(X), "y": y},
    "a variable each": lambda X, y: {**dict(zip("abcde", X.T, strict=True)), "label": y},
    "four axes": lambda X, y: {"X": X.T.reshape(5, 1, 1, -1), "Y": y},
    "a cell each": lambda X, y: {"X": cells(X), "Y": y},
    "workspace": lambda X, y: {"X": X, "y": y, "i": 4, "ans": X[:3], "load": np.arange(60) % 2},
    "a test set beside": lambda X, y: {
        "P": X[:48].T,
        "T": y[:48],
        "P_test": X[48:].T,
        "T_test": y[48:],
    },
    "split": lambda X, y: {
        "P_train": X[:45].T,
        "T_train": y[:45],
        "P_test": X[45:].T,
        "T_test": y[45:],
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(mat, holds, gases, y, layout):
    holds(read_table(mat(**LAYOUTS[layout](gases.to_numpy(), y))), gases, y)


def test_each_sample_is_unrolled_as_matlab_would(mat, holds, y):
    images = np.random.default_rng(0).random((3, 2, 60))
    holds(read_table(mat(X=images, y=y)), images.transpose(2, 1, 0).reshape(60, 6), y)


@pytest.mark.parametrize("form", [cells, np.asarray])
def test_chinese_labels_and_names_written_by_scipy(mat, holds, gases, faults, form):
    table = read_table(
        mat(meas=gases.to_numpy(), species=form(faults), features=cells(list(gases)))
    )
    holds(table, gases, faults)
    assert table.features == list(gases)


def test_a_cell_array_with_a_header(mat, holds, gases, faults):
    raw = np.vstack([[*gases, "类别"], gases.assign(y=faults).to_numpy()])
    table = read_table(mat(raw=raw))
    holds(table, gases, faults)
    assert table.label == "类别"


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_tables_and_categoricals(tmp_path, holds, gases, faults, version):
    path, labels = tmp_path / "data.mat", pd.Categorical(faults)
    for variables in ({"T": gases.assign(fault=labels)}, {"X": gases.to_numpy(), "y": labels}):
        matio.save_to_mat(str(path), variables, version=version)
        holds(read_table(path), gases, faults)


def test_version_4(tmp_path, holds, gases, y):
    scipy.io.savemat(tmp_path / "data.mat", {"X": gases.to_numpy(), "y": y * 1.0}, format="4")
    holds(read_table(tmp_path / "data.mat"), gases, y)


def test_rival_variables_are_listed_and_options_decide(mat, holds, gases, y):
    X, other = gases.to_numpy(), np.arange(60) % 2
    with pytest.raises(ValueError, match="'X', 'Xn'.*--variables"):
        read_table(path := mat(X=X, Xn=X / 2, y=y))
    holds(read_table(path, variables="Xn,y"), X / 2, y)
    holds(read_table(path, variables="Xn", label="y"), X / 2, y)
    with pytest.raises(ValueError, match="'a', 'b'.*--label"):
        read_table(path := mat(X=X, a=y, b=other))
    holds(read_table(path, label="b"), X, other)


def test_a_matrix_for_each_class(mat, holds, gases, y):
    path = mat(**{f"c{code}": gases[y == code].to_numpy() for code in (1, 2, 3)})
    holds(read_table(path, stack=True), gases, [f"c{code}" for code in y])


def test_unfit_labels_are_not_replaced_by_a_column(mat, gases, y):
    X = np.c_[gases, np.arange(60) % 2]
    with pytest.raises(ValueError, match="X is 60x6, label is 1x59"):
        read_table(mat(X=X, label=y[1:]))
    table = read_table(mat(X=X, Y=X[:, 0] * X[:, 1]))
    assert (table.label, table.task) == ("Y", "quantity")
    with pytest.raises(ValueError, match="could be the label: 'oil'.*'x6'"):
        read_table(mat(X=X, oil=np.tile(X[:30, 0], 2)))


def test_complex_empty_and_cut_files(mat, gases, y):
    with pytest.raises(ValueError, match="complex numbers"):
        read_table(mat(X=gases.to_numpy() + 1j, y=y))
    with pytest.raises(ValueError, match="holds no matrix"):
        read_table(mat(n=3))
    path = mat(X=gases.to_numpy(), y=y)
    path.write_bytes(path.read_bytes()[:1000])
    with pytest.raises(ValueError, match="damaged"):
        read_table(path)


@pytest.mark.parametrize(("features", "levels"), [(9, 10), (24, 17)])
def test_a_wide_matrix_of_ratings_has_its_samples_in_columns(mat, read, holds, features, levels):
    rng = np.random.default_rng(0)
    X, y = rng.integers(levels, size=(300, features)), rng.integers(1, 4, 300)
    holds(read_table(mat(data=np.c_[X, y].T)), X, y)
    holds(read(pd.DataFrame(np.c_[X, y].T).to_csv(index=False, header=False)), X, y)


@pytest.mark.parametrize("rows", [10, 40])
def test_a_wide_matrix_with_no_end_that_stands_out(mat, rows):
    with pytest.raises(ValueError, match="--label.*--transpose"):
        read_table(mat(data=np.random.default_rng(0).integers(3, size=(rows, 300))))


@pytest.mark.parametrize("name", ["folds", "isTrain", "idx"])
def test_a_vector_of_folds_beside_a_labelled_matrix(mat, gases, y, name):
    path = mat(data=np.c_[gases, y], **{name: np.arange(60) % 2})
    with pytest.raises(ValueError, match=f"'{name}' .*'x6' .*--label"):
        read_table(path)
    assert read_table(path, label="x6").y.tolist() == list(y)
