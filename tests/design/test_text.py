import json
import math
from collections import Counter

import numpy as np
import polars as pl
import pytest

import oddsmith
from oddsmith.design import text
from oddsmith.design.text import Words, learn_words

RIDGE = oddsmith.Penalty("ridge", strength=0.01)
PLAIN = ["the", "tea", "was", "not", "very", "box", "came", "today"]


def series(*texts):
    return pl.Series(texts, dtype=pl.String)


def thrice(phrase):
    """Three different texts that share only the phrase."""
    return series(*(f"{start} {phrase}" for start in ("xa", "xb", "xc")))


def reviews(count, seed=0):
    random = np.random.default_rng(seed)
    liked = random.random(count) < 0.5
    texts = [
        " ".join(random.permutation([*random.choice(PLAIN, 5), "lovely" if is_liked else "awful"]))
        for is_liked in liked
    ]
    return pl.DataFrame({"review": texts, "liked": liked ^ (random.random(count) < 0.1)})


def phrases(document):
    words = document.split()
    return [
        " ".join(words[start : start + size]) for size in (1, 2, 3) for start in range(len(words) - size + 1)
    ]


@pytest.mark.parametrize("batch_bytes", [300, 1_000_000])
def test_matches_a_count_in_plain_python(batch_bytes, monkeypatch):
    monkeypatch.setattr(text, "_BATCH_BYTES", batch_bytes)
    documents, new = reviews(150)["review"], [*reviews(20, 1)["review"], "the zebra tea", ""]
    spread = Counter(phrase for document in set(documents) for phrase in set(phrases(document)))
    kept = sorted(phrase for phrase, count in spread.items() if count >= max(2, len(phrase.split())))
    idf = np.array([math.log(1 + documents.n_unique() / spread[phrase]) for phrase in kept])
    counts = np.array([[phrases(document).count(phrase) for phrase in kept] for document in new])
    values = (counts > 0) * (1 + np.log(np.maximum(counts, 1)) / 4) * idf
    values[:-1] /= np.linalg.norm(values[:-1], axis=1, keepdims=True)

    words = learn_words("review", documents)
    assert words.vocabulary == kept
    assert words.matrix(series(*new)).toarray() == pytest.approx(values, abs=1e-4)


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("不好吃", "不好吃"),
        ("好，快", "好、快"),
        ("ＷｉＦｉ 很慢", "wifi很慢"),
        ("Don’t BUY!", "don't buy!"),
        ("not, a good", "not good"),
        ("only £ 5", "only £5"),
        ("call 08712300220", "call #####"),
        ("good<br />tea", "good tea"),
        ("おいし", "おいし"),
        ("très bon 👍", "très bon 👍"),
    ],
)
def test_phrases_are_stored_as_people_write_them(typed, stored):
    words = learn_words("review", thrice(typed))
    assert max(words.vocabulary, key=len) == stored
    assert words.matrix(series(typed)).nnz == len(words.vocabulary)


def test_every_entry_is_found_again_whatever_the_characters():
    random = np.random.default_rng(0)
    alphabet = [*"ab1 好吃。，、!?.'’()$%#-_\n\t\0ーก้İßﬁ①👍\u0301\ufe0f\u200b\u3000", "12345", "<br>"]
    documents = series(*{"".join(random.choice(alphabet, 12)) for _ in range(3000)})
    words = learn_words("review", documents)
    assert len(set(words.vocabulary)) == len(words.vocabulary) > 2000
    assert (words.matrix(documents) > 0).sum(axis=0).min() >= 2


def test_many_short_texts_keep_their_rows():
    words = Words("review", ["aa", "bb", "aa bb"], [1.0, 1.0, 1.0])
    found = words.matrix(series(*["aa", None, "bb"] * 4000)).toarray()
    assert np.array_equal(found, np.tile([[1, 0, 0], [0, 0, 0], [0, 1, 0]], (4000, 1)))


def test_a_very_long_text_is_counted_whole():
    found = Words("review", ["a", "b"], [1.0, 1.0]).matrix(series("b", "a " * 600_000 + "b")).toarray()
    assert found[1, 0] / found[1, 1] == pytest.approx(1 + math.log(600_000) / 4)


def test_the_commonest_entries_are_kept(monkeypatch):
    monkeypatch.setattr(text, "MOST_WORDS", 2)
    assert learn_words("review", series("a x b", "b y a", "a z b w c", "c")).vocabulary == ["a", "b"]


def test_punctuation_and_halves_of_words_are_not_shown_alone():
    words = learn_words("review", series("一般，好", "很一般，好吃", "一份好饭", "一碗好面", "一个好汤"))
    readable = dict(zip(words.vocabulary, words.readable, strict=True))
    assert [readable[phrase] for phrase in ("一般", "好", "般", "般、", "、")] == [
        True,
        True,
        False,
        False,
        False,
    ]


def test_nothing_of_one_text_is_in_the_model_file_however_it_is_repeated(tmp_path):
    private = [
        "Ingrid Halvorsen has lupus",
        "ingrid halvorsen has LUPUS ",
        "ring 4155550134",
        "on 4155550134",
    ]
    table = pl.concat([reviews(200), pl.DataFrame({"review": private * 3, "liked": True})])
    oddsmith.fit(table, "liked", text="review", penalty=RIDGE).save(tmp_path / "model.json")
    content = (tmp_path / "model.json").read_text(encoding="utf-8").lower()
    assert not [secret for secret in ("ingrid", "lupus", "4155550134", *table["review"]) if secret in content]
    assert "lovely" in json.loads(content)["design"]["terms"][0]["factors"][0]["vocabulary"]


def test_stock_answers_are_modelled():
    answers = {"good": True, "not good": False, "bad": False, "not bad": True}
    table = pl.DataFrame({"review": [*answers] * 20, "liked": [*answers.values()] * 20})
    fit = oddsmith.fit(table, "liked", text="review", penalty=RIDGE)
    assert fit.predict(table)["decision"].equals(table["liked"])


def test_frequency_weights_equal_repeated_rows():
    table = pl.concat([reviews(80), pl.DataFrame({"review": ["no comment"], "liked": False})])
    table = table.with_columns(times=np.append(np.arange(80) % 4, 15))
    repeated = table[np.repeat(np.arange(81), table["times"])].drop("times")
    weighted = oddsmith.fit(
        table, "liked", text="review", weights="times", weight_type="frequency", penalty=RIDGE
    )
    by_weight = weighted.coefficients()
    by_repeats = oddsmith.fit(repeated, "liked", text="review", penalty=RIDGE).coefficients()
    assert "no comment" in by_weight["level"]
    assert by_weight["level"].equals(by_repeats["level"])
    assert by_weight["estimate"].to_numpy() == pytest.approx(by_repeats["estimate"].to_numpy(), abs=1e-5)


@pytest.mark.parametrize(
    "texts", [[None] * 40, [letter * size for letter in "abcd" for size in range(1, 11)]]
)
def test_a_column_with_no_shared_word_is_left_out_with_a_finding(texts):
    table = pl.DataFrame({"note": series(*texts), "x": np.arange(40) % 7, "y": np.arange(40) % 2})
    fit = oddsmith.fit(table, "y", text="note")
    assert [finding.columns for finding in fit.findings if finding.code == "no_shared_words"] == [["note"]]
    assert fit.coefficients()["term"].to_list() == ["(Intercept)", "x"]


def test_a_saved_model_scores_one_text_as_it_does_a_batch(tmp_path):
    fit = oddsmith.fit(reviews(200), "liked", text="review")
    fit.save(tmp_path / "model.json")
    model, new = oddsmith.load(tmp_path / "model.json"), ["A LOVELY tea", "awful, awful", "zebra", "", None]
    together = fit.predict(pl.DataFrame({"review": new}))["probability"].to_list()
    assert [model.predict({"review": review})["probability"][0] for review in new] == pytest.approx(together)
    assert together[0] > 0.7 > together[2] == together[3] == together[4] > 0.3 > together[1]
    assert "awful" in model.reasons({"review": new[1]})["reason_1"][0]


def test_two_texts_go_beside_ordinary_columns_with_several_classes():
    first, second = reviews(300), reviews(300, 1)
    table = pl.DataFrame(
        {
            "title": first["review"],
            "body": second["review"],
            "shop": ["north", "south"] * 150,
            "buyer": np.arange(300) // 3,
            "stars": first["liked"].cast(int) + second["liked"].cast(int),
        }
    )
    fit = oddsmith.fit(table, "stars", text=["title", "body"], cluster="buyer", multiclass="softmax")
    new = pl.DataFrame({"title": ["awful", "lovely"], "body": ["awful", "lovely"], "shop": "north"})
    assert fit.predict(new)["decision"].to_list() == [0, 2]


def test_a_text_alone_gets_the_row_that_it_has_among_others():
    rng = np.random.default_rng(0)
    pieces = [*map(chr, range(128)), *["don't", "Not", "good", " ", "123456", "<br />"] * 20]
    texts = ["".join(rng.choice(pieces, 12)) for _ in range(150)]
    texts = pl.Series([*texts, *(f"{text}很好é" for text in texts[:20]), "", None])
    words = learn_words("review", texts)
    alone = np.vstack([words.matrix(texts[row : row + 1]).toarray() for row in range(len(texts))])
    assert alone.any()
    np.testing.assert_allclose(alone, words.matrix(texts).toarray())
