"""What a column's name says of it."""

import re
from functools import lru_cache
from typing import Literal, TypeAlias

# "certain": customer_id. "person": customer. "group": clinic. "ambiguous": school, which may be years of it.
# "numbered": loan_num, which may be how many loans. "name": one that two people may share.
Naming: TypeAlias = Literal["certain", "person", "group", "ambiguous", "numbered", "name"]


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_PERSONS = _words(
    "patient pat pt participant respondent person pers individual indiv customer cust client user member "
    "student pupil employee worker borrower applicant subscriber policyholder panelist donor rater volunteer "
    "athlete mrn ssn 客户 顾客 用户 会员 患者 病人 受试者 被试 受访者 借款人 学生 员工 身份证"
)
_NAMES = _words("name fullname 姓名 名字")
# As text, `subject` may be a school's or a letter's, and `clinic` a category like any other.
_GROUPS = _words(
    "subject subj usubj cluster psu clinic centre center firm company village classroom "
    "teacher provider interviewer therapist herd farm pair twin couple animal mouse rat "
    "chick pig tree cage dyad 医院 学校 村"
)
_AMBIGUOUS = _words(
    "household hh family fam school sch child kid mother mom litter brood case account acct resp nr "
    "hospital hosp doctor physician 家庭"
)
# These name an identifier only before a word such as `no`.
_NUMBERED = _words(
    "loan order policy contract card claim invoice application record study device session store shop "
    "branch site class prov vill dist town plot tank sub p s c h u e i f r"
)
_LABEL_WORDS = ("id", "idx", "identifier", "code", "key", "ref")
_NUMBER_WORDS = ("no", "nr", "nbr", "num", "number")
_IDENTIFIER_WORDS = _words("id uid uuid guid identifier idno idnum idnr idcode")
# Their codes are categories or times, whose rows do not belong together as a person's do.
_CATEGORIES = _words(
    "state province country region occupation occ industry sector category cat type status kind grade level "
    "brand species colour color language currency diagnosis icd drug treatment race "
    "education reason channel zip postal year month week day date hour time period wave round visit "
    "trial row line"
)
_CHINESE_CATEGORY = re.compile("省|国家|地区|职业|行业|类|状态|品牌|诊断|渠道|邮|期|序号|行号")
_CHINESE_IDENTIFIER = re.compile(
    r"(客户|顾客|用户|会员|患者|病人|受试者|被试|受访者|借款人|学生|员工|个体|家庭|住户|农户|医院|学校|合同|账户|帐户"
    r"|借据|证件|贷款|申请|进件|案件|档案|社保|医保|护照|电话|设备|商户|门店)"
    r"(号码?|编码|代码|代号|标识|名称?|姓名)$|(户|门诊|就诊)号$"
)
_ALWAYS_LEFT_OUT = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(unnamed: ?\d+|row[\W_]?(names?|number|no|id)|seqn)$)"
    r"|[a-z]I[Dd]$|[\u4e00-\u9fff](?i:id)$|(编|序|学|工|账|帐|单|卡|证|流水|住院|病案|病历|客户|手机)号码?$"
)
# What pandas, R, readr, Spark and polars call an index that was saved, or a column with no header.
_INDEX = re.compile(
    r"(?i:unnamed[\W_]*\d+([._]\d+)?|(row[\W_]?)?(index|idx)|level_0|__index_level_\d+__|_c0|\.{3}\d+"
    r"|row[\W_]?(names?|num(ber)?|n[or]|id)?|obs(no)?|column_1_*|)|X(\.\d+)?"
)
_DATE = re.compile(
    r"(?i:(^|[\W_])(date|datum|fecha)|(?<!up)(?<!candi)(?<!man)(?<!vali)date$|_(at|on|dt)$"
    r"|(^|[\W_])(dob|birthday|opened|closed|created|joined|sign_?up|admitted|discharged)$)"
    r"|Date|[a-z]Dt$|日期|[\u4e00-\u9fff]日$"
)
_TO_DATE = re.compile(r"(?i:(^|[\W_])to[\W_]?date)|ToDate")
# These name durations and rates as often as dates.
_TIMES = _words("day month time timestamp start end begin admission discharge when")
_RATES = _words("per last salary spend spent pay wage steps")
_QUANTITIES = _words(
    "amount amt balance price cost value total sum count cnt income revenue sales assets debt budget cap volume "
    "gdp gnp pop population area size bytes lat latitude lon lng long longitude x y northing easting timestamp ts"
)
_CHINESE_QUANTITY = re.compile("[额数量价值款费]$|收入|资产|人口|面积|[经纬]度")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[\u4e00-\u9fff]+|[0-9]+")
_REMEMBERED = 4096


@lru_cache(maxsize=_REMEMBERED)
def is_named_as_identifier(name: str) -> bool:
    """So plainly that its numbers are never a quantity, however few they are."""
    return bool(_ALWAYS_LEFT_OUT.search(name.strip()))


def is_named_as_index(name: str) -> bool:
    return bool(_INDEX.fullmatch(name.strip()))


@lru_cache(maxsize=_REMEMBERED)
def is_named_as_date(name: str) -> bool:
    return bool(_DATE.search(name)) and not _TO_DATE.search(name)


@lru_cache(maxsize=_REMEMBERED)
def is_named_as_time(name: str) -> bool:
    """As what may be a date, or may as well be a duration."""
    words = set(_words_in(name))
    return bool(words & _TIMES or "时间" in name) and not words & (_RATES | _QUANTITIES - _TIMES)


def is_named_as_quantity(name: str) -> bool:
    return bool((_QUANTITIES | _RATES).intersection(_words_in(name)) or _CHINESE_QUANTITY.search(name))


def is_named_as_measure(name: str) -> bool:
    """As a quantity, a time or a category, whose numbers name no units however long they are."""
    return any(
        is_named(name)
        for is_named in (is_named_as_quantity, is_named_as_date, is_named_as_time, _is_named_as_category)
    )


def _words_in(name: str) -> list[str]:
    words = [word.lower() for word in _WORD.findall(name)]
    return words[:-1] if words[:1] == ["id"] and words[-1].isdigit() else words  # Such as id2.


def _is_named_as_category(name: str) -> bool:
    subject = [word for word in _words_in(name) if word not in _IDENTIFIER_WORDS and word != "code"]
    return bool(_CHINESE_CATEGORY.search(name) or (subject and subject[-1] in _CATEGORIES))


@lru_cache(maxsize=_REMEMBERED)
def unit_naming(name: str) -> Naming | None:
    """How surely the column names a unit that may have several rows, such as a patient or a household."""
    name = name.strip()
    if not (words := _words_in(name)) or _is_named_as_category(name) or is_named_as_index(name):
        return None
    spellings = {"".join(words[-2:]), words[-1]}

    def stems(*endings: str) -> set[str]:
        return {word.removesuffix(end) for word in spellings for end in endings if word.endswith(end)}

    if is_named_as_identifier(name) or spellings & _IDENTIFIER_WORDS or _CHINESE_IDENTIFIER.search(name):
        return "certain"
    units = _PERSONS | _GROUPS | _AMBIGUOUS | _NUMBERED
    nouns = {unit for unit in units if len(unit) > 1}
    if stems("id") & units or stems(*_LABEL_WORDS) & nouns or stems("name") & _PERSONS:
        return "certain"
    if stems(*_NUMBER_WORDS) & nouns:
        return "numbered"
    kinds: dict[Naming, frozenset[str]] = {
        "person": _PERSONS,
        "group": _GROUPS,
        "ambiguous": _AMBIGUOUS,
        "name": _NAMES,
    }
    return next((kind for kind, nouns in kinds.items() if "".join(words) in nouns), None)
