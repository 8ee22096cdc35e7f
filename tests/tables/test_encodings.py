import polars as pl
import pytest

import oddsmith
from oddsmith.errors import OddsmithError
from oddsmith.tables.batches import table_batches
from oddsmith.tables.load import load_table, read
from oddsmith.tables.types import ReadOptions

ASCII = "a,b,c\n" + "1,2.5,x\n" * 3000
WORDS = {
    "gbk": "学历 高中 大专 本科 硕士",
    "big5": "學歷 高中 專科 大學 碩士",
    "shift_jis": "雇用形態 正社員 パート 自営業 アルバイト",
    "euc_kr": "지역 서울 부산 대구 인천",
    "cp1250": "Wykształcenie wyższe średnie podstawowe żadne",
    "cp1251": "Город Москва Казань Омск Самара",
    "cp1252": "Région Île-de-France Rhône Côte-d'Or Ardèche",
    "utf-8-sig": "学历 高中 é °C α",
    "utf-16": "学历 高中 é °C α",
    "utf-16-le": "学历 高中 é °C α",
}


def table(header, levels, rows=120):
    return f"{header},y\n" + "".join(
        f"{levels[row % len(levels)]},{int(row % 7 < 3)}\n" for row in range(rows)
    )


@pytest.mark.parametrize("encoding", WORDS)
def test_whole_and_in_batches(saved, encoding):
    header, *levels = WORDS[encoding].split()
    path = saved(table(header, levels, 4000).encode(encoding))
    assert read(path)[header].to_list() == levels * 1000
    batches = [batch.frame for batch in table_batches(path, batch_bytes=20_000)]
    assert len(batches) > 1
    assert pl.concat(batches)[header].to_list() == levels * 1000


@pytest.mark.parametrize("word", ["°C", "α", "±½", "≥65"])
@pytest.mark.parametrize("before", [100, 16_383, 20_000])
def test_valid_utf8_is_never_taken_for_another_encoding(saved, word, before):
    rows = "c\n" + "x\n" * (before // 2 - 1) + "x" * (before % 2)
    assert read(saved(f"{rows}{word}\n"))["c"][-1].endswith(word)


@pytest.mark.parametrize(("word", "encoding"), [("乌鲁木齐市天山区", "gbk"), ("café", "cp1252")])
def test_text_that_starts_late(saved, word, encoding):
    path = saved(f"{ASCII * 5}1,2.5,{word}\n".replace("\na,b,c", "").encode(encoding))
    assert read(path)["c"][-1] == word
    assert list(table_batches(path, batch_bytes=20_000))[-1].frame["c"][-1] == word


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *(
            ("gbk", words)
            for words in ["男 女", "是 否", "有 无", "好 坏", "低 中 高", "阴性 阳性", "已婚 未婚"]
        ),
        ("big5", "男 女"),
        ("shift_jis", "男性 女性"),
        ("euc_kr", "남 여"),
        ("cp1250", "muž žena"),
        ("cp1252", "männlich weiblich"),
        *(("cp1252", f"{word} other") for word in ["Genève", "Sète", "première", "Hélène", "(£)", "Tromsø"]),
        ("cp1250", "Łódź Kraków"),
        ("cp1250", "Győr Pécs"),
        ("utf-16-be", "男 女"),
    ],
)
def test_a_few_words_among_many_numbers(saved, encoding, words):
    levels = words.split()
    rows = "".join(f"{row},{row * 0.37:.2f},{levels[row % len(levels)]}\n" for row in range(6000))
    assert set(read(saved(f"n,x,word\n{rows}".encode(encoding)))["word"]) == set(levels)


def test_a_guess_is_a_finding(saved):
    header, *levels = WORDS["gbk"].split()
    (finding,) = load_table(saved(table(header, levels).encode("gbk"))).findings
    assert "GBK" in finding.text("en")


def test_scoring_uses_the_encoding_given_in_training(saved, tmp_path):
    fit = oddsmith.fit(saved(table("sex", ["男", "女"]).encode("gbk")), "y", encoding="gbk")
    fit.save(tmp_path / "model.json")
    model = oddsmith.load(tmp_path / "model.json")
    expected = model.predict({"sex": "女"})
    # In GBK, this one character is also valid UTF-8.
    for encoding in ("gbk", "utf-8-sig", "utf-16"):
        assert model.predict(saved("sex\n女\n".encode(encoding), "new.csv")).equals(expected)
    assert model.predict(saved("sex\n女\n", "new.csv"), encoding="utf-8").equals(expected)


@pytest.mark.parametrize("sign", "£€¥")
def test_amounts_in_cp1252(saved, sign):
    prices = [round(5 + row * 37.13, 2) for row in range(200)]
    path = saved(table("price", [f"{sign}{price:.2f}" for price in prices], 200).encode("cp1252"))
    assert read(path)["price"].to_list() == prices


@pytest.mark.parametrize("memory", [None, "1MB"])
@pytest.mark.parametrize(("sign", "encoding", "guess"), [("£", "cp1252", "cp1250"), ("￥", "gbk", "big5")])
def test_garbled_amounts_stop_a_fit(saved, monkeypatch, sign, encoding, guess, memory):
    monkeypatch.setattr("chardet.detect", lambda *_, **__: {"encoding": guess})
    rows = "".join(f"{row % 9},{sign}{row * 1.25:.2f},{int(row % 7 < 3)}\n" for row in range(200))
    path = saved(f"x,price,y\n{rows}".encode(encoding))
    with pytest.raises(OddsmithError, match=f"amounts in {sign}.*{encoding}"):
        oddsmith.fit(path, "y", memory=memory)
    assert read(path, text_columns="price")["price"].dtype == pl.String
    assert read(path, encoding=encoding)["price"][1] == 1.25


@pytest.mark.parametrize("is_given", [True, False])
@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("gbk", "女 男"),
        ("gbk", "Zürich 北京 上海 广州"),
        ("cp1252", "Zürich Bern"),
        ("cp1250", "Plzeň muž žena příjem"),
        ("utf-16", "a b"),
    ],
)
def test_one_new_row_in_the_encoding_of_training_or_in_utf8(saved, encoding, words, is_given):
    levels = words.split()
    path = saved(table("g", levels).encode(encoding))
    fit = oddsmith.fit(path, "y", encoding=encoding if is_given else None)
    for written_in in (encoding, "utf-8"):
        new = saved(f"g\n{levels[0]}\n".encode(written_in), "new.csv")
        assert fit.predict(new).equals(fit.predict({"g": levels[0]}))


def test_a_byte_that_the_given_encoding_lacks_is_placed(saved):
    path = saved(f"{ASCII}1,2.5,".encode() + b"\xff\n")
    with pytest.raises(OddsmithError, match="line 3002 it is not valid gbk"):
        read(path, encoding="gbk")
    with pytest.raises(OddsmithError, match="byte 24,012 it is not valid gbk"):
        list(table_batches(path, ReadOptions(encoding="gbk"), batch_bytes=20_000))
