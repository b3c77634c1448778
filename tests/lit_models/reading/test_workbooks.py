import numpy as np
import openpyxl
import pandas as pd
import pytest

from lit_models import read_table


@pytest.fixture
def book(tmp_path):
    def save(header=True, **sheets):
        with pd.ExcelWriter(tmp_path / "data.xlsx", engine="openpyxl") as writer:
            for name, cells in sheets.items():
                pd.DataFrame(cells).to_excel(writer, sheet_name=name, index=False, header=header)
        return tmp_path / "data.xlsx"

    return save


@pytest.mark.parametrize("header", [True, False])
def test_the_sheet_with_the_table_is_found(book, holds, gases, y, header):
    path = book(header, 说明=[["About"], ["these data"]], 数据=gases.assign(y=y), Sheet3=[])
    holds(read_table(path), gases, y)
    with pytest.raises(ValueError, match="no sheet 'other'.*'数据'"):
        read_table(path, sheet="other")


def test_xls(tmp_path, holds, gases, faults):
    workbook = pytest.importorskip("xlwt").Workbook()
    sheet = workbook.add_sheet("data")
    for (row, column), cell in np.ndenumerate(gases.assign(y=faults).to_numpy()):
        sheet.write(row, column, cell)
    workbook.save(tmp_path / "data.xls")
    holds(read_table(tmp_path / "data.xls"), gases, faults)


def test_a_title_a_margin_and_merged_labels(tmp_path, holds, gases, faults):
    workbook = openpyxl.Workbook()
    sheet = workbook.active
    for row in (["DGA"], [], ["故障类型", *gases], *np.c_[faults, gases.astype(object)].tolist()):
        sheet.append([None, *row])
    for cells in ("B1:G1", "B4:B23", "B24:B43", "B44:B63"):
        sheet.merge_cells(cells)
    workbook.save(tmp_path / "data.xlsx")
    table = read_table(tmp_path / "data.xlsx")
    holds(table, gases, faults)
    assert table.features == list(gases)


@pytest.mark.parametrize("header", [True, False])
def test_labels_on_a_sheet_of_their_own(book, holds, gases, faults, header):
    X = gases.assign(on=[0, 1] * 30)
    holds(read_table(book(header, 输入=X, 输出={"故障": faults})), X, faults)
    with pytest.raises(ValueError, match="60 samples, but '输出' has 59 labels"):
        read_table(book(header, 输入=X, 输出={"故障": faults[1:]}))


def test_a_sheet_for_each_class(book, holds, gases, faults):
    path = book(**{str(name): gases[faults == name] for name in dict.fromkeys(faults)})
    with pytest.raises(ValueError, match="--stack"):
        read_table(path)
    holds(read_table(path, stack=True), gases, faults)


def test_stacked_sheets_are_offered_beside_a_doubtful_column(book, gases):
    gases.insert(2, "site", ["north", "south"] * 30)
    path = book(new=gases[:30], worn=gases[30:])
    with pytest.raises(ValueError, match="'source' .*'site' .*--label"):
        read_table(path, stack=True)
    assert read_table(path, stack=True, label="source").classes == {"new": 30, "worn": 30}


def test_training_and_test_sheets_are_one_table(book, holds, gases, y):
    frame = gases.assign(y=y)
    path = book(训练集=frame[:45], 测试集=frame.iloc[45:, ::-1])
    holds(read_table(path), gases, y)
    holds(read_table(path, sheet=1), gases[:45], y[:45])


def test_other_sheets_are_named_and_not_mixed_in(book, holds, gases, y):
    table = read_table(book(raw=gases.assign(y=y), scaled=(gases / 9).assign(y=y)))
    holds(table, gases, y)
    assert "Not read: 'scaled'" in table.describe()


def test_a_stray_cell_far_away_and_a_cut_file(book, gases, y):
    path = book(data=gases.assign(y=y))
    workbook = openpyxl.load_workbook(path)
    workbook.active["XFD1048576"] = 1
    workbook.save(path)
    with pytest.raises(ValueError, match="stray cell"):
        read_table(path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(ValueError, match="damaged"):
        read_table(path)


def test_a_full_table_comes_before_a_larger_sheet(book, holds, gases, y):
    frame = gases.assign(y=y)
    holds(read_table(book(results=frame, scratch=pd.concat([frame] * 10))), gases, y)


def test_a_condition_does_not_displace_the_names_of_stacked_sheets(tmp_path, gases):
    with pd.ExcelWriter(path := tmp_path / "data.xlsx") as writer:
        for name in ("new", "worn"):
            gases.assign(load=[0, 1, 2] * 20).to_excel(writer, sheet_name=name, index=False)
    with pytest.raises(ValueError, match="'source' .*'load' .*--label"):
        read_table(path, stack=True)
    assert read_table(path, stack=True, label="source").classes == {"new": 60, "worn": 60}
