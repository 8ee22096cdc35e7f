"""The order that a reader expects of levels for which none is declared."""

import re
from collections.abc import Collection

from oddsmith.tables.spellings import MISSING_WORDS, plain

# Each step lists its spellings, between bars. Levels follow a scale only if all that name a step are on it.
_SCALES = (
    "none|no, very low, low|lo, medium|med|mid|middle|moderate|normal|average|intermediate, high|hi, very high",
    "none|absent|normal, minimal, slight, mild, moderate, severe, very severe, critical",
    "very small, small, medium|mid, large|big, very large",
    "xxs, xs, s, m, l, xl, xxl",
    "very poor|very bad, poor|bad, fair|average, good, very good, excellent",
    "never, rarely|seldom, occasionally, sometimes, often|frequently, usually|very often, always",
    "strongly disagree, disagree, somewhat disagree, neutral|neither|neither agree nor disagree, somewhat agree, "
    "agree, strongly agree",
    "very dissatisfied, dissatisfied, neutral, satisfied, very satisfied",
    "i, ii, iii, iv, v, vi, vii, viii, ix, x",
    "无, 极低|很低, 低|低等|低级|低危|低风险, 较低|中低|偏低, 中|中等|中级|中危|中风险|正常|一般, 较高|中高|偏高, "
    "高|高等|高级|高危|高风险, 很高|极高",
    "无|正常, 轻|轻度, 中|中度, 重|重度, 极重|极重度|危重",
    "小|小型, 中|中型, 大|大型",
    "很差, 差, 较差, 中|一般, 良|良好|较好, 好, 优|优秀|很好",
    "从不, 很少, 偶尔, 有时, 经常, 总是",
    "非常不同意, 不同意, 一般|中立, 同意, 非常同意",
    "非常不满意, 不满意, 一般, 满意, 非常满意",
    "文盲, 小学|小学及以下, 初中|初中及以下, 高中|中专|高中及以下, "
    "大专|专科, 本科|大学|本科及以上, 硕士|研究生|硕士及以上, 博士",
)
_MOST_READ = 10_000  # More levels are no scale, and nobody reads them in order.
# A word, or one Chinese character.
_WORD = re.compile(r"[a-z0-9]+|[^\s_-]")
_STEPS = [
    {
        tuple(_WORD.findall(word)): step
        for step, words in enumerate(scale.split(", "))
        for word in words.split("|")
    }
    for scale in _SCALES
]
_NO_STEP = (MISSING_WORDS - {"none"}) | {
    *("unknown", "not known", "don't know", "other", "not applicable", "not stated", "refused"),
    *("未知", "不详", "不知道", "其他", "不适用"),
}
_NUMBER = r"(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?"
_BELOW = r"<=?|≤|under|below|less than|up to|小于|低于|不足|不满"
_ABOVE = r">=?|≥|over|above|more than|大于|高于|超过"
_BAND = re.compile(
    rf"(?:(?P<below>{_BELOW}|[(\[]-inf,)|(?P<above>{_ABOVE})|[(\[])? ?[$€£¥]?"
    rf"(?P<start>-?{_NUMBER}) ?(?P<scale>[km](?![a-z])|[千万])?(?P<rest>.*)"
)
_SCALE_FACTORS = {"k": 1e3, "m": 1e6, "千": 1e3, "万": 1e4}
_ENDS_BELOW = re.compile(r"(or|and) (less|under|below|younger|fewer)|以下|以内")
# In 10-20k, the first number is in thousands too.
_SHARED_SCALE = re.compile(rf" ?(?:-|~|to|至|到) ?{_NUMBER} ?([km](?![a-z])|[千万])")


def natural_order(levels: Collection[str]) -> list[str]:
    """Words of a known scale by that scale; numbers and bands by size, before any words; others as text."""
    names = sorted(levels)
    if len(names) > _MOST_READ:
        return names
    known = _known_order(names)
    return known + sorted(set(names).difference(known))


def has_natural_order(levels: Collection[str]) -> bool:
    """Whether every level has a place on one scale, or is a number or a band."""
    return len(_known_order(sorted(levels))) == len(levels)


def _known_order(names: list[str]) -> list[str]:
    folded = {name: plain(name).casefold() for name in names}
    graded = {
        name: words
        for name in names
        if folded[name] not in _NO_STEP and (words := _WORD.findall(folded[name]))
    }
    if len(graded) > 1 and (scaled := _by_scale(graded) or _by_scale(_without_shared_words(graded))):
        return scaled
    bands = {name: band for name in names if (band := _band(folded[name]))}
    return sorted(bands, key=bands.__getitem__) if 2 * len(bands) > len(names) else []


def _by_scale(words: dict[str, list[str]]) -> list[str]:
    for steps in _STEPS:
        if all(tuple(phrase) in steps for phrase in words.values()):
            return sorted(words, key=lambda name: steps[tuple(words[name])])
    return []


def _without_shared_words(words: dict[str, list[str]]) -> dict[str, list[str]]:
    """Low risk and High risk as low and high; Stage I and Stage II as i and ii."""
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while (
            all(len(phrase) > 1 for phrase in words.values())
            and len({phrase[end] for phrase in words.values()}) == 1
        ):
            words = {name: phrase[rest] for name, phrase in words.items()}
    return words


def _band(name: str) -> tuple[float, int] | None:
    """The number at which a band starts, and the side of it on which the band lies."""
    if not (parts := _BAND.fullmatch(name)):
        return None
    shared = _SHARED_SCALE.match(parts["rest"])
    factor = _SCALE_FACTORS.get(parts["scale"] or (shared[1] if shared else ""), 1)
    side = -1 if parts["below"] or _ENDS_BELOW.search(parts["rest"]) else int(bool(parts["above"]))
    return float(parts["start"].replace(",", "")) * factor, side
