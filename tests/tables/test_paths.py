import random

from oddsmith.tables import paths


def test_a_file_read_in_parts_is_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(paths, "_PART_BYTES", 1000)
    content = random.Random(0).randbytes(10_500)
    (tmp_path / "rows.csv").write_bytes(content)
    assert paths.Stamp.of(tmp_path / "rows.csv").read() == content
