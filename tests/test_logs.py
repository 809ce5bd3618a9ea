import gzip
import json

import pytest

from halu_guard import InputError
from halu_guard.logs import read_lines

ROWS = [{"response": "Café\u2028one."}, {"response": "Two."}]
TEXT = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("\n", "\r\n\r\n").encode(),
        TEXT.strip().encode(),
        gzip.compress(TEXT.encode(), mtime=0),
        json.dumps(ROWS, indent=2).encode(),
    ],
    ids=["plain", "bom", "utf-16", "crlf", "no-last-newline", "gzip", "array"],
)
def test_file_as_people_save_it_gives_the_same_rows(tmp_path, content):
    (tmp_path / "rows").write_bytes(content)
    assert [line.value for line in read_lines(tmp_path / "rows")] == ROWS


def test_broken_line_names_its_place_and_spares_the_others(tmp_path):
    (tmp_path / "rows").write_bytes(b'{"a": 1}\n\n{"a": \n{"a": "caf\xe9"}\n{"a": 2}\n')
    first, cut, latin, last = read_lines(tmp_path / "rows")
    assert (first.value, last.value) == ({"a": 1}, {"a": 2})
    assert cut.where.endswith("line 3") and "not valid JSON" in cut.problem
    assert "UTF-8" in latin.problem


def test_truncated_archive_is_an_error(tmp_path):
    (tmp_path / "rows").write_bytes(gzip.compress(TEXT.encode())[:-12])
    with pytest.raises(InputError, match="whole JSON Lines file"):
        list(read_lines(tmp_path / "rows"))
