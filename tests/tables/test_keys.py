import polars as pl

from oddsmith.tables.keys import BLANK, cell_keys, text_keys, whole_numbers_from_keys

TEXTS = [
    "a",
    "a\0",
    "b",
    "12345678",
    "123456789",
    "12345678" * 2,
    "12345678" * 2 + "x",
    "客户一号",
    "客户二号",
]


def test_a_text_has_its_own_key_wherever_it_stands():
    together = text_keys(pl.Series([*TEXTS, None, ""])).tolist()
    assert together == [*(text_keys(pl.Series([text])).item() for text in TEXTS), BLANK, BLANK]
    assert len(set(together)) == len(TEXTS) + 1


def test_a_number_has_one_key_however_it_is_stored():
    whole = cell_keys(pl.Series([0, -3, 7])).tolist()
    assert cell_keys(pl.Series([-0.0, -3.0, 7.0, float("nan"), None])).tolist() == [*whole, BLANK, BLANK]
    assert len(set(cell_keys(pl.Series([2**60, 2**60 + 1, None])).tolist())) == 3


def test_whole_numbers_come_back_from_their_keys():
    numbers = [0, 1, -1, 13_800_000_131, 2**63 - 1, -(2**63)]
    assert whole_numbers_from_keys(cell_keys(pl.Series(numbers))).tolist() == numbers
