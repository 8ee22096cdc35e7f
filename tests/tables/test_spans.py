"""A large file that is parsed span by span gives what its whole text gives."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from oddsmith import OddsmithError
from oddsmith.tables import delimited, text_files
from oddsmith.tables.load import load_table

ROWS = 700
ODD_LINES = {
    "empty": "",
    "separators only": ",,,",
    "short": "1.5,2",
    "long": "1.5,2,a,b,c",
    "gaps": "NA,,a,",
    "all missing": "NA,NA,NA,NA",
    "leading zero": "1.5,007,a,b",
    "late fraction": "1.5,2.5,a,b",
    "word": "high,2,a,b",
    "quoted": '1.5,2,"a,b","c ""d"""',
    "two lines": '1.5,2,"a\n3.5,4,b,c\nd",e',
    "inch": '1.5,2,5",b',
    "inch and two lines": '1.5,2,5","a\n3.5,4,b,c\nd"',
    "unclosed": '1.5,2,"a,b',
    "bad byte": "1.5,2,\udcff,b",
    "mark": "\ufeff1.5,2,a,b",
    "chinese": "1.5,2,是,否",
    "total": "Total,2,,",
}


def lines(rng):
    rows = (f"{rng.normal():.3f},{rng.integers(100)},k{rng.integers(3)},w" for _ in range(ROWS))
    return ["dose,count,kind,word", *rows]


def read(path):
    try:
        return load_table(path)
    except OddsmithError as error:
        return str(error)


def assert_read_alike(path, monkeypatch, span_bytes):
    whole = read(path)
    with monkeypatch.context() as patch:
        patch.setattr(text_files, "_SPAN_BYTES", span_bytes)
        in_spans = read(path)
    if isinstance(whole, str):
        assert in_spans == whole
        return
    assert_frame_equal(in_spans.frame, whole.frame)
    assert_frame_equal(in_spans.cells.verbatim(), whole.cells.verbatim())
    assert (in_spans.types, in_spans.findings) == (whole.types, whole.findings)
    assert list(map(str, in_spans.faults.values())) == list(map(str, whole.faults.values()))
    np.testing.assert_array_equal(in_spans.cells.row_numbers, whole.cells.row_numbers)


def test_a_plain_file_is_never_held_whole(tmp_path, monkeypatch):
    written = lines(np.random.default_rng(0))
    (path := tmp_path / "rows.csv").write_text("\n".join(written))
    monkeypatch.setattr(text_files, "_SPAN_BYTES", 500)
    monkeypatch.delattr(delimited, "text_of_file")
    assert load_table(path).frame["dose"].to_list() == [float(line.split(",")[0]) for line in written[1:]]


@pytest.mark.thorough
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("odd", ODD_LINES)
def test_odd_lines_are_read_alike_wherever_the_spans_end(odd, ending, tmp_path, monkeypatch):
    rng = np.random.default_rng(len(odd))
    written = lines(rng)[:260]
    for place in (259, 250, 249, 230):
        written.insert(place, ODD_LINES[odd])
    (path := tmp_path / "rows.csv").write_bytes(ending.join([*written, ""]).encode(errors="surrogateescape"))
    for span_bytes in (30, 45, 70, 110, 300):
        assert_read_alike(path, monkeypatch, span_bytes)


@pytest.mark.parametrize("spelling", ["2.0", "0.0", "2e0"])
def test_a_whole_number_with_a_point_is_read_alike_beside_a_code_elsewhere(spelling, tmp_path, monkeypatch):
    written = lines(np.random.default_rng(0))
    written[400], written[600] = f"1.5,{spelling},a,b", "1.5,2,007,b"
    (path := tmp_path / "rows.csv").write_text("\n".join(written))
    assert_read_alike(path, monkeypatch, 500)


@pytest.mark.parametrize("span_bytes", [500, 10**9])
def test_long_identifiers_keep_their_digits_beside_a_late_fraction(span_bytes, tmp_path, monkeypatch):
    identifiers, counts = [*range(ROWS), 2**53, 2**53 + 1], [*[1] * ROWS, 1.5, 2]
    rows = (f"{identifier},{count}" for identifier, count in zip(identifiers, counts, strict=True))
    (path := tmp_path / "rows.csv").write_text("\n".join(["id,count", *rows]))
    monkeypatch.setattr(text_files, "_SPAN_BYTES", span_bytes)
    assert load_table(path).frame.to_dict(as_series=False) == {"id": identifiers, "count": counts}
