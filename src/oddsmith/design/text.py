"""Free text as TF-IDF over words and pairs of words. Each Chinese character counts as a word."""

from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import polars as pl

_TOKEN = r"\p{Han}|[\p{L}\p{M}\p{N}--\p{Han}]+|[!?$£€¥%]"
MOST_WORDS = 100_000


class Words(msgspec.Struct, frozen=True, tag="words", tag_field="kind", dict=True):
    column: str
    vocabulary: list[str]
    idf: list[float]

    @property
    def labels(self) -> list[str | None]:
        return list(self.vocabulary)

    @cached_property
    def _table(self) -> pl.DataFrame:
        return pl.DataFrame({"word": self.vocabulary, "idf": self.idf}).with_row_index("place")

    def matrix(self, texts: pl.Series) -> Any:
        """A CSR matrix of (1 + log count) * idf, with rows of unit length."""
        from scipy import sparse

        cells = (
            _occurrences(texts)
            .join(self._table, on="word")
            .group_by("row", "place", "idf")
            .len()
            .sort("row", "place")
        )
        rows, values = (
            cells["row"].to_numpy(),
            (1 + np.log(cells["len"].to_numpy())) * cells["idf"].to_numpy(),
        )
        values /= np.sqrt(np.bincount(rows, values**2, len(texts)))[rows]
        return sparse.csr_array(
            (values, (rows, cells["place"].to_numpy())), shape=(len(texts), len(self.idf))
        )


def learn_words(column: str, texts: pl.Series) -> Words:
    """Words in a single document are left out: they teach nothing, and would copy a row into the model."""
    counts = _occurrences(texts).unique().group_by("word").len().filter(pl.col("len") > 1)
    kept = counts.sort("len", "word", descending=[True, False]).head(MOST_WORDS).sort("word")
    idf = 1 + np.log((1 + len(texts)) / (1 + kept["len"].to_numpy()))
    return Words(column, kept["word"].to_list(), idf.tolist())


def _occurrences(texts: pl.Series) -> pl.DataFrame:
    tokens = texts.str.normalize("NFKC").str.to_lowercase().str.extract_all(_TOKEN)
    words = tokens.to_frame("word").with_row_index("row").explode("word").drop_nulls()
    pairs = words.with_columns(
        pl.when(pl.col("row") == pl.col("row").shift(-1)).then(
            pl.col("word") + " " + pl.col("word").shift(-1)
        )
    )
    return pl.concat([words, pairs.drop_nulls()])
