"""Column names: looking them up, and what they say about a column (English and Chinese)."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

from lit_models.data.cells import text_of

ColumnRef = str | int

_LABEL = (
    "class|classes|label|labels|target|targets|klasse|classe|clase|标签|標籤|类别|類別|分类|类标"
)
_FAULT = (
    "fault|faults|failure|defect|diagnosis|outcome|species|anomaly|fehler|defaut|défaut"
    "|故障|缺陷|诊断"
)
_KIND = (
    "type|types|category|state|status|condition|mode|quality|grade|level|result|output|kind|group"
    "|variety|health|类型|類型|种类|状态|狀態|等级|级别|结果|输出|工况|模式|性质|原因|类"
)
_CODE = r"(?: ?(?:id|code|name|no|num|number|index|value|编号|编码|代码|序号|名称|号|值))?"
_START, _END = "(?<![a-z])", "(?![a-z])"
_RANKS = [
    (3, re.compile(rf"^(?:(?:{_LABEL}) ?){{1,2}}{_CODE}$|^y$")),
    (2, re.compile(rf"{_START}(?:{_LABEL}|(?:{_FAULT})(?: ?(?:{_KIND}))?){_CODE}$")),
    (2, re.compile(rf"^(?:{_KIND}) of (?:{_FAULT})$|^y (?:train|test|true)$|^(?:train|test) y$")),
    (1, re.compile(rf"{_START}(?:{_KIND}){_CODE}$|{_START}(?:{_LABEL}|{_FAULT}){_END}")),
]
PREDICTION = re.compile(rf"{_START}(?:pred|predicted|prediction){_END}|预测")
# What happened in the end: a rival for the label wherever it stands.
OUTCOME = re.compile(
    rf"{_START}(?:surviv(?:ed|al)|died|death|churn(?:ed)?|attrition|exited|fraud|default(?:ed)?"
    rf"|attack|failed|approved|spam){_END}|^left$|流失|违约|欺诈"
)
# How, when or on whom a sample was taken, which tables often list after their label.
CONDITION = re.compile(
    rf"{_START}(?:k?folds?|split|train|test|idx|cluster|rep|replicate|year|month|week|day|hour|shift"
    rf"|load|rpm|speed|hp|sex|gender|age|负载|载荷|转速|年份|月份|性别){_CODE}$"
)
PLACE = re.compile(
    rf"{_START}(?:machine|unit|device|motor|engine|rig|sensor|channel|line|station|site|plant"
    rf"|location|operator|设备|机组|测点|产线){_CODE}$"
)
# What wears out, and so gives a series of its own.
MACHINE = re.compile(
    rf"{_START}(?:machine|unit|device|motor|engine|rig|asset|tool|cutter|bearing|battery|cell|pump"
    rf"|turbine|设备|机组|刀具|轴承|电池){_CODE}$"
)
IDENTIFIER = re.compile(
    rf"{_START}(?:id|uid|udi|uuid|serial(?: no| number)?)$|^id |序号|编号|行号|^unnamed 0$"
)
COUNTER = re.compile(
    rf"{_START}(?:no|nr|idx)$|^样本号?$|索引"
    "|^(?:(?:row|sample|record|case|obs)(?: code)? ?)?(?:index|num|number)?$"
)
DATE = re.compile(rf"{_START}(?:time ?stamp|date ?time|date){_END}|日期|时间戳")
CLOCK = re.compile(
    rf"^(?:t|epoch)$|{_START}(?:time|elapsed|uptime|clock|zeit|temps|tiempo){_END}|时间|时刻"
)
QUANTITY = re.compile(r"^(?:outputs?|result|response|price|rul|输出|结果|目标|剩余寿命)值?$")
REMAINING_LIFE = re.compile(
    rf"{_START}(?:rul|ttf|remaining(?: useful)? life|life left|(?:time|cycles|hours) to failure)"
    rf"{_END}|剩余寿命"
)
# What is often predicted, but is a feature just as often. It may be followed by a short unit.
MEASURED = re.compile(
    rf"{_START}(?:wear|life|lifetime|strength|concentration|yield|capacity|soh|roughness|price)"
    r"(?: [^ ]{1,6})?$|(?:磨损|寿命|强度|浓度|含量)[量值]?$"
)
# Of the names that speak for a label, those that a quantity has as often as classes do.
EITHER_TASK = re.compile(
    rf"{_START}(?:y|targets?|outputs?|result|outcome|quality|level|grade|health){_END}|输出|结果|等级"
)
# Of the weaker names for a label, those that speak of a machine's health, and not of its settings.
HEALTH = re.compile(
    "^(?:(?:machine|system|设备) ?)?"
    rf"(?:status|state|condition|result|category|状态|狀態|结果){_CODE}$"
    rf"|{_START}(?:health|{_FAULT}){_END}"
)
# What a yes or a no says of a machine's health.
VERDICT = re.compile(
    rf"{_START}(?:(?:{_FAULT}|fail|error|alarm|alert|attack|leak|trip|breakdown|outlier)(?:s|y|ed)?"
    rf"|tripped|anomalous|abnormal|broken|damaged?|defective|bad|ok|nok|healthy?|normal){_END}"
    "|异常|报警|正常"
)
_EQUIPMENT = re.compile(
    rf"{_START}(?:valve|switch|relay|breaker|damper|door|gate|pump|motor|fan|heater|compressor|on"
    rf"|off|open|closed|running|enabled?|auto|manual|mode|gear|set ?point|sp){_END}|阀|开关|泵|设定"
)
MODE = re.compile(rf"{_START}(?:mode|regime|recipe|product|load|speed|工况|模式){_CODE}$")
CALENDAR = re.compile(r"^(?:year|month|week|day)$")
REMARK = re.compile(r"^(?:remarks?|notes?|comments?|备注|说明|注释)$")
SOURCE = re.compile(
    rf"{_START}(?:batch|lot|run|rec|recording|session|subject|patient|specimen|trial|experiment"
    rf"|file|filename|path|serial|批次|批号|文件名?称?){_CODE}$|{_START}(?:id|uid|uuid)$|编号$"
)
PART = re.compile(r"train(?:ing)?|test(?:ing)?|val(?:id(?:ation)?)?|训练集?|测试集?|验证集?", re.I)


def words(name: str) -> str:
    """The name in lower-case words, less any bracketed unit: "FaultType (1-4)" is "fault type"."""
    name = unicodedata.normalize("NFKC", name)
    name = re.sub(r"(?<=.)[(\[].*", "", name[:200])
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))


def label_rank(name: str) -> int:
    """How clearly a name says "label": 3 for "class", 2 for "fault type", 1 for "state", or 0."""
    normalised = words(name)
    if PREDICTION.search(normalised):
        return 0
    return next((rank for rank, pattern in _RANKS if pattern.search(normalised)), 0)


def is_equipment(name: str) -> bool:
    """Whether a name is that of a switch or a setting: "pump_on", but not "pump_failure"."""
    return bool(_EQUIPMENT.search(words(name)) and not VERDICT.search(words(name)))


def name_key(name: str) -> str:
    """What stays of a name when case and spacing are forgiven."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", text_of(name)).casefold())


def unique_names(names: Sequence[str]) -> list[str]:
    """Name unnamed columns by position (x1, x2, ...), and number the repeats (a, a_2)."""
    taken = set(names)
    seen = {""}
    repeats: Counter[str] = Counter()
    result = []
    for position, given in enumerate(names, 1):
        name = base = given or f"x{position}"
        if given in seen:
            while name in taken:
                repeats[base] += 1
                name = f"{base}_{repeats[base] + 1}"
        seen.add(given)
        taken.add(name)
        result.append(name)
    return result


def match_names(wanted: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """Where each wanted name stands: exactly, or else up to case and spacing if only one fits."""
    places = {name: place for place, name in enumerate(names)}
    found = {name: places[name] for name in wanted if name in places}
    spare: dict[str, list[int]] = {}
    for name, place in places.items():
        if name not in found:
            spare.setdefault(name_key(name), []).append(place)
    keys = {name: name_key(name) for name in wanted if name not in found}
    rivals = Counter(keys.values())
    for name, key in keys.items():
        if rivals[key] == 1 and len(spare.get(key, ())) == 1:
            found[name] = spare[key][0]
    return found


class NotHere(ValueError):
    """This grid does not hold what was asked for; another sheet or orientation may."""


def locate(
    refs: ColumnRef | Iterable[ColumnRef] | None,
    names: Sequence[str],
    what: str = "column",
    extra: Sequence[str] = (),
) -> list[int]:
    """Indices for names, positions from 1 (or from -1), ranges "2-5" or "a..d", and lists "a,b".

    The names in `extra` follow `names`, and have no position.
    """
    if refs is None:
        return []
    if not isinstance(refs, str) and isinstance(refs, Iterable):
        places = [place for ref in refs for place in locate(ref, names, what, extra)]
        return list(dict.fromkeys(places))
    ref = str(refs).strip()
    if isinstance(refs, str) and (found := match_names([refs], [*names, *extra])):
        return [found[refs]]
    if re.fullmatch(r"-?\d+", ref) and 1 <= abs(int(ref)) <= len(names):
        return [int(ref) - 1 if int(ref) > 0 else len(names) + int(ref)]
    span = re.fullmatch(r"(\d+)-(\d+)", ref)
    if span and 1 <= int(span[1]) <= int(span[2]) <= len(names):
        return list(range(int(span[1]) - 1, int(span[2])))
    # Names may hold full stops themselves, so each ".." is tried.
    for dots in re.finditer(r"(?=\.\.)", ref):
        ends = match_names([ref[: dots.start()], ref[dots.start() + 2 :]], names).values()
        if len(ends) == 2:
            return list(range(min(ends), max(ends) + 1))
    if len(parts := re.split("[,，]", ref)) > 1:
        return locate(parts, names, what, extra)
    raise NotHere(
        f"there is no {what} {ref!r}. Give a position from 1 to {len(names)}, "
        f"or one of: {listing([*names, *extra], 30)}."
    )


def listing(items: Iterable[object], most: int = 8) -> str:
    """Items for a message, quoted if they are text, and cut short."""
    items = list(items)
    shown = ", ".join(repr(i[:60]) if isinstance(i, str) else str(i) for i in items[:most])
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def counted(count: int, noun: str) -> str:
    if count != 1:
        noun += "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}"
