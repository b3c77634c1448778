"""Reading beside pandas, and the encodings that are found without help.

python -m scripts.benchmarks.reading [read] [encodings]
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from lit_models import read_table

CLASSES = np.array(["normal", "inner race", "outer race", "ball"])
SIZES = dict(zip(CLASSES, ["0", "0.007", "0.014", "0.021"], strict=True))
BLOCK = 20_000
# For each encoding, three tables: the names of the columns, and the classes.
WORDS = {
    "gbk": [
        ("均方根 峰值 峭度 温度 故障类型", "正常 内圈故障 外圈故障"),
        ("氢气 甲烷 乙烷 乙烯 类别", "低温过热 高能放电 局部放电"),
        ("电压 电流 转速 功率 状态", "好 坏"),
    ],
    "big5": [
        ("均方根 峰值 峭度 溫度 故障類型", "正常 內圈故障 外圈故障"),
        ("氫氣 甲烷 乙烷 乙烯 類別", "低溫過熱 高能放電 局部放電"),
        ("電壓 電流 轉速 功率 狀態", "優 差"),
    ],
    "shift_jis": [
        ("実効値 ピーク 尖度 温度 故障の種類", "正常 内輪損傷 外輪損傷"),
        ("水素 メタン エタン エチレン ラベル", "過熱 アーク放電 部分放電"),
        ("電圧 電流 回転数 出力 状態", "良品 不良品"),
    ],
    "euc_kr": [
        ("실효값 피크 첨도 온도 고장유형", "정상 내륜고장 외륜고장"),
        ("수소 메탄 에탄 에틸렌 분류", "과열 아크방전 부분방전"),
        ("전압 전류 속도 출력 상태", "양호 불량"),
    ],
    "cp1250": [
        ("wartość szczyt kurtoza prędkość usterka", "sprawne pęknięte zużyte"),
        ("vodík metan tlak otáčky třída", "přehřátí výboj dobrý"),
        ("feszültség áram hőmérséklet erő állapot", "jó hibás sérült"),
    ],
    "cp1252": [
        ("Größe Spitze Wölbung Temp(°C) Fehler", "intakt beschädigt Außenring"),
        ("débit pression température durée défaut", "usé fissuré neuf"),
        ("tamaño presión vibración µm clase", "dañado sano corrosión"),
    ],
}
WORDS["utf-8"] = WORDS["utf-16"] = [WORDS[name][0] for name in ("gbk", "euc_kr", "cp1252")]


def samples(rows: int, features: int, text: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, features)).round(5)
    frame = pd.DataFrame(values, columns=[f"f{i}" for i in range(features)])
    for i in range(text):
        frame[f"site{i}"] = rng.choice(["north", "south", "east"], rows)
        frame.loc[rng.random(rows) < 0.02, f"f{i}"] = np.nan
    return frame.assign(fault=rng.choice(CLASSES, rows))


def write(path: Path, frame: pd.DataFrame, rows: int | None = None, **style: str) -> Path:
    """Repeat the frame's rows until there are `rows`, or else 100 MB."""
    encoding = style.pop("encoding", "utf-8")
    header, body = frame.to_csv(index=False, **style).encode(encoding).split(b"\n", 1)
    with path.open("wb") as file:
        file.write(header + b"\n")
        for _ in range(rows // len(frame) if rows else round(1e8 / len(body))):
            file.write(body)
    return path


def compare(name: str, path: Path, theirs: Callable[[Path], pd.DataFrame], repeats: int) -> None:
    seconds = np.zeros((repeats, 2))
    for repeat, side in np.ndindex(seconds.shape):
        start = time.process_time()
        result = (theirs, read_table)[side](path)
        seconds[repeat, side] = time.process_time() - start
        shape = result.X.shape if side else None
        del result
    peer, ours = seconds.min(axis=0)
    size = path.stat().st_size / 1e6
    print(f"| {name} | {size:.0f} MB, {shape} | {peer:.2f} s | {ours:.2f} s | {ours / peer:.2f} |")


def reading(folder: Path, repeats: int) -> None:
    print("| File | Size | pandas | read_table | Ratio |\n|---|---|---|---|---|")
    chinese = samples(BLOCK, 12).rename(columns={"fault": "故障类型"}).replace("normal", "正常")
    pixels = np.random.default_rng(0).integers(256, size=(500, 784))
    cases = {
        "Numbers": (samples(BLOCK, 12), {}),
        "Text columns and gaps": (samples(BLOCK, 12, text=3), {}),
        "Decimal commas": (samples(BLOCK, 12), {"sep": ";", "decimal": ","}),
        "GBK": (chinese, {"encoding": "gbk"}),
        "Classes that are fractions": (samples(BLOCK, 12).replace(SIZES), {}),
        "Wide": (pd.DataFrame(pixels).add_prefix("p").assign(label=np.arange(500) % 10), {}),
    }
    for name, (frame, style) in cases.items():
        path = write(folder / "large.csv", frame, **style)
        compare(name, path, partial(pd.read_csv, **style), repeats)
    samples(BLOCK, 25).to_excel(folder / "book.xlsx", index=False)
    compare("Workbook", folder / "book.xlsx", partial(pd.read_excel, engine="calamine"), repeats)


def reads_right(path: Path, encoding: str, names: str, classes: str, rows: int) -> bool:
    labels = np.sort(np.resize(classes.split(), rows))
    frame = samples(rows, 4).assign(fault=labels).set_axis(names.split(), axis=1)
    frame.to_csv(path, index=False, encoding=encoding)
    try:
        table = read_table(path)
    except ValueError:
        return False
    return [*table.features, table.label] == names.split() and list(table.y) == list(labels)


def encodings(folder: Path) -> None:
    """Of six small tables, those whose words come out right with no --encoding."""
    print("| Encoding | Names and classes | Classes only | Names only |\n|---|---|---|---|")
    for encoding, tables in WORDS.items():
        right = np.zeros(3, int)
        for (names, classes), rows in itertools.product(tables, (60, 600)):
            kinds = [(names, classes), ("a b c d label", classes), (names, "new worn")]
            right += [reads_right(folder / "small.csv", encoding, *kind, rows) for kind in kinds]
        print(f"| {encoding} | {' | '.join(map(str, right))} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["read"])
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if "read" in args.parts:
            reading(Path(folder), args.repeats)
        if "encodings" in args.parts:
            encodings(Path(folder))


if __name__ == "__main__":
    main()
