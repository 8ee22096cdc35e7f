"""Free text as TF-IDF over words and phrases of two or three. Each Chinese character counts as a word.

Only words are ever handled as strings. A phrase is a key: its words' numbers, from 1, side by side in one
integer. With the row in the bits that are left, one sort counts every phrase of every text in a batch.
"""

import string
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import msgspec
import numpy as np
import polars as pl

from oddsmith.arrays import Bools, Floats, Ints
from oddsmith.threads import map_threaded

MOST_WORDS = 100_000
# In how many different texts a phrase of each length must be. What is in one alone teaches nothing, and its
# overlapping phrases could be chained back into it.
_LEAST_TEXTS = {1: 2, 2: 2, 3: 3}
# A text that is given this often is a stock answer, no more private than the level of a category.
_STOCK_ROWS, _STOCK_SHARE = 10, 0.01
_LONGEST_WORD = 40
_WORD_BITS, _ROW_BITS = 17, 12
_BATCH_BYTES = 1_000_000

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTERS = rf"[\p{{L}}\p{{M}}--{_UNSPACED}]+"
_WORD_FORM = "{letters}(?:'{letters})?|{digit}+|#+|{sign}"
_WORD = _WORD_FORM.format(letters=_LETTERS, digit=r"\d", sign=r"[^\s\p{C}]")
# Each call builds its automaton anew, and for one text Unicode's classes cost more than all the rest.
_ASCII_WORD = _WORD_FORM.format(letters="[A-Za-z]+", digit="[0-9]", sign="[!-~]")
# These count by themselves, but phrases step over them, so that "not a good" is also "not good".
_MINOR = pl.Series([*",.", *string.ascii_lowercase])

_TEXT = pl.first()
# A long number is a telephone, an order or an account: that there is one tells more than which it is.
_TIDY_TEXT = (
    _TEXT.fill_null("")
    .str.replace_all("，", "、", literal=True)  # Or it would become a Western comma, which is minor.
    .str.normalize("NFKC")
    .str.to_lowercase()
    .str.replace_many(["’", "<br>", "<br/>", "<br />"], ["'", " ", " ", " "])
    .str.replace_all(r"\d{5,}", "#####")
    .str.strip_chars()
)


class Words(msgspec.Struct, frozen=True, tag="words", tag_field="kind", dict=True):
    """A column of free text, with the phrases that count and the inverse document frequency of each."""

    column: str
    vocabulary: list[str]
    idf: list[float]

    @property
    def labels(self) -> list[str | None]:
        return list(self.vocabulary)

    @cached_property
    def readable(self) -> Bools:
        """Which entries make sense when shown alone.

        Those that begin or end with punctuation do not, nor does a Chinese character that mostly comes as
        half of one word, as 般 does in 一般.
        """
        phrase, idf = pl.col("phrase"), pl.col("idf")
        schema = {"phrase": pl.String, "idf": pl.Float64}
        table = pl.DataFrame([self.vocabulary, self.idf], schema, orient="col")
        pairs = table.filter(phrase.str.contains(r"^\p{Han}{2}$"))
        halves = pairs.select(phrase=phrase.str.extract_all("."), paired="idf").explode("phrase")
        fragments = halves.join(table, "phrase").filter(pl.col("paired") - idf < np.log(2))["phrase"]
        is_punctuated = phrase.str.contains(r"^[\p{P}--#]|[\p{P}--#%]$")
        return table.select(~(is_punctuated | phrase.is_in(fragments.implode()))).to_series().to_numpy()

    @cached_property
    def _index(self) -> "_PhraseIndex":
        return _PhraseIndex(self.vocabulary, self.idf)

    def matrix(self, texts: pl.Series) -> Any:
        """A CSR matrix of (1 + log(count) / 4) * idf, with rows of unit length."""
        from scipy import sparse

        parts = map_threaded(self._index.matrix, _batches(texts))
        return parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")


class _Lexicon:
    """Numbers words from 1: the minor ones, then the rest as given. They are found by 64-bit hashes."""

    def __init__(self, words: pl.Series) -> None:
        self.words = pl.concat([_MINOR, words]).unique(maintain_order=True)
        hashes = self.words.hash().to_numpy()
        order = np.argsort(hashes)
        self._hashes = np.append(hashes[order], np.uint64(2**64 - 1))
        self._numbers = np.append(order + 1, 0).astype(np.int32)

    def numbers(self, words: pl.Series) -> Ints:
        """0 for an unknown word."""
        hashes = words.hash().to_numpy()
        found = self._hashes.searchsorted(hashes)
        return np.where(self._hashes[found] == hashes, self._numbers[found], 0)

    def passage(self, words: pl.Series, lengths: Ints) -> "_Passage":
        return _Passage(self.numbers(words), np.repeat(np.arange(len(lengths), dtype=np.int16), lengths))


@dataclass(frozen=True)
class _Passage:
    """The words of a batch of texts, end to end: each one's number (0 if it has none) and its row."""

    numbers: Ints
    rows: Ints

    def cells(self, length: int) -> Ints:
        """Each phrase of this length that has no unknown word, as its key and then its row."""
        numbers, rows = self.numbers, self.rows
        if length > 1:
            major = np.flatnonzero((numbers == 0) | (numbers > len(_MINOR)))
            numbers, rows = numbers[major], rows[major]
        count = max(0, len(rows) - length + 1)
        keys = np.zeros(count, np.int64)
        whole = rows[:count] == rows[length - 1 :]
        for place in range(length):
            whole &= numbers[place : place + count] > 0
            keys <<= _WORD_BITS
            keys |= numbers[place : place + count]
        keys <<= _ROW_BITS
        keys |= rows[:count]
        return keys.compress(whole)


class _PhraseIndex:
    """A vocabulary ready for look-up. `keys` are sorted, and `places` are their columns."""

    def __init__(self, vocabulary: list[str], idf: list[float]) -> None:
        words, lengths = _split(pl.Series(vocabulary, dtype=pl.String), _TEXT)
        self.lexicon = _Lexicon(words)
        owners = np.repeat(np.arange(len(vocabulary)), lengths)
        following = np.cumsum(lengths)[owners] - 1 - np.arange(len(words))
        keys = np.zeros(len(vocabulary), np.int64)
        np.add.at(keys, owners, self.lexicon.numbers(words).astype(np.int64) << (_WORD_BITS * following))
        self.places = np.argsort(keys).astype(np.int32)
        # The last key matches nothing, and keeps a search from running off the end.
        self.keys = np.append(keys[self.places], np.iinfo(np.int64).max)
        self.idf = np.array(idf)

    def matrix(self, texts: pl.Series) -> Any:
        from scipy import sparse

        passage = self.lexicon.passage(*_split(texts, _TIDY_TEXT))
        cells, counts = _runs(np.sort(np.concatenate([passage.cells(length) for length in _LEAST_TEXTS])))
        keys = cells >> _ROW_BITS
        found = self.keys.searchsorted(keys)
        known = np.flatnonzero(self.keys[found] == keys)
        rows = (cells[known] & (2**_ROW_BITS - 1)).astype(np.int32)
        places = self.places[found[known]]
        # That a word is there says far more than how often.
        values = (1 + np.log(counts[known]) / 4) * self.idf[places]
        values /= np.sqrt(np.bincount(rows, values**2, len(texts)))[rows]
        shape = len(texts), len(self.idf)
        if len(texts) > 1:
            return sparse.csr_array((values, (rows, places)), shape=shape)
        order = places.argsort()  # For one text, SciPy's own ordering costs more than the look-up.
        ends = np.array([0, len(places)], np.int32)[: len(texts) + 1]
        return sparse.csr_array((values[order], places[order], ends), shape=shape)


def learn_words(column: str, texts: pl.Series, individuals: Floats | None = None) -> Words:
    """The commonest words and phrases that several different texts share. `individuals` are by row.

    Copies of a text count once, so neither repeating a row nor weighting it brings its words into the model.
    """
    different = _distinct_texts(texts, individuals)
    words, passages = _number_words(_batches(different))
    shared = [_shared_phrases(passages, length) for length in _LEAST_TEXTS]
    keys, counts = (np.concatenate(by_length) for by_length in zip(*shared, strict=True))
    kept = np.argsort(-counts, kind="stable")[:MOST_WORDS]
    idf = np.log1p(len(different) / counts[kept])
    table = pl.DataFrame({"phrase": _spell_phrases(keys[kept], words), "idf": idf.round(4)}).sort("phrase")
    return Words(column, table["phrase"].to_list(), table["idf"].to_list())


def _distinct_texts(texts: pl.Series, individuals: Floats | None) -> pl.Series:
    """Each text once, tidied; a stock answer often enough for all its phrases to be kept."""
    tidied = pl.concat(map_threaded(lambda batch: batch.to_frame("text").select(_TIDY_TEXT), _batches(texts)))
    rows = tidied.with_columns(size=1 if individuals is None else pl.Series(individuals))
    size = pl.col("size")
    sizes = rows.filter(size > 0).group_by("text", maintain_order=True).sum()
    stock = sizes.filter(size >= _STOCK_ROWS, size >= _STOCK_SHARE * size.sum())["text"]
    return pl.concat([sizes["text"], *[stock] * (max(_LEAST_TEXTS.values()) - 1)])


def _number_words(batches: list[pl.Series]) -> tuple[pl.Series, list[_Passage]]:
    """The words that are worth a number, in order, and the batches in those numbers."""

    def number_batch(texts: pl.Series) -> tuple[pl.DataFrame, _Passage]:
        words, lengths = _split(texts, _TEXT)
        known = _Lexicon(words)
        passage = known.passage(words, lengths)
        counts = np.bincount(_once_a_text(1, passage), minlength=len(known.words) + 1)[1:]
        return pl.DataFrame({"word": known.words, "texts": counts}), passage

    tallies, passages = zip(*map_threaded(number_batch, batches), strict=True)
    is_shared = (pl.col("texts") >= _LEAST_TEXTS[1]) & (pl.col("word").str.len_chars() <= _LONGEST_WORD)
    totals = pl.concat(tallies).group_by("word").sum()
    common = totals.filter(is_shared).top_k(MOST_WORDS, by=["texts", "word"])
    known = _Lexicon(common["word"].sort())
    for tally, passage in zip(tallies, passages, strict=True):
        passage.numbers[:] = np.append(0, known.numbers(tally["word"]))[passage.numbers]
    return known.words, list(passages)


def _shared_phrases(passages: list[_Passage], length: int) -> tuple[Ints, Ints]:
    """The keys of the phrases of this length that enough texts have, and how many have each."""
    keys = np.concatenate(map_threaded(partial(_once_a_text, length), passages))
    keys.sort()
    spare = _LEAST_TEXTS[length] - 1
    # Most phrases are in a single text. Dropping the first few of each run spares counting those.
    keys, counts = _runs(keys[spare:][keys[spare:] == keys[:-spare]])
    return keys, counts + spare


def _once_a_text(length: int, passage: _Passage) -> Ints:
    return _runs(np.sort(passage.cells(length)))[0] >> _ROW_BITS


def _spell_phrases(keys: Ints, words: pl.Series) -> pl.Series:
    """Phrases as people write them. They split into the same words again."""
    by_number = pl.concat([pl.Series([None], dtype=pl.String), words])
    shifts = (_WORD_BITS * (length - 1) for length in reversed(_LEAST_TEXTS))
    parts = (pl.lit(by_number.gather((keys >> shift) & (2**_WORD_BITS - 1))) for shift in shifts)
    spaced = pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True))
    return spaced.to_series().str.replace_all(rf" ?({_UNSPACED}|[。、]) ?| ([!?;:%)])|([($£€¥]) ", "$1$2$3")


def _batches(texts: pl.Series) -> list[pl.Series]:
    """At least one. Each has few enough rows for a cell's bits, and few enough words to sort quickly."""
    if len(texts) <= 1:
        return [texts]
    sizes = texts.str.len_bytes().fill_null(0).to_numpy().astype(np.int64)
    starts = np.cumsum(np.maximum(sizes, _BATCH_BYTES // 2**_ROW_BITS + 1)) // _BATCH_BYTES
    lengths = _runs(starts)[1]
    return [texts[end - length : end] for end, length in zip(lengths.cumsum(), lengths, strict=True)]


def _split(texts: pl.Series, tidied: pl.Expr) -> tuple[pl.Series, Ints]:
    """All the words, and how many each text has."""
    is_one_plain = len(texts) == 1 and (texts[0] or "").isascii()
    words = (
        texts.to_frame().select(tidied.str.extract_all(_ASCII_WORD if is_one_plain else _WORD)).to_series()
    )
    if len(words) == 1:
        return words[0], np.array([len(words[0])])
    return words.explode(empty_as_null=False), words.list.len().to_numpy().astype(np.intp)


def _runs(ordered: Ints) -> tuple[Ints, Ints]:
    """The distinct values, and how often each comes."""
    is_edge = np.ones(len(ordered) + 1, bool)
    is_edge[1:-1] = ordered[1:] != ordered[:-1]
    edges = np.flatnonzero(is_edge)
    return ordered[edges[:-1]], edges[1:] - edges[:-1]
