"""A file is UTF-8, or what its byte-order mark or the setting says. Its name says whether it is JSON."""

import gzip
import json

import pytest

from underway.core import Refused

TABLE = "plan,name\n1,Nord\n2,Straße\n"
STEP = r"Set encoding \(--encoding\)"


@pytest.mark.parametrize("encoding", ["mac-roman", "windows-1252", "windows-1250", "cp850", "latin-1"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_no_code_page_is_guessed(read, encoding, line_end):
    content = TABLE.replace("\n", line_end).encode(encoding)
    for settings in ({}, {"encoding": "auto"}, {"encoding": "utf-8"}):
        with pytest.raises(Refused, match=f"line 3 is not UTF-8 text. {STEP}"):
            read(content, **settings)
    assert read(content, encoding=encoding) == read(TABLE)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-be"])
def test_wide_text_without_a_mark_needs_the_setting(read, encoding):
    with pytest.raises(Refused, match=f"line 1 is not UTF-8 text, since it has a NUL. {STEP}"):
        read(TABLE.encode(encoding))
    assert read(TABLE.encode(encoding), encoding=encoding) == read(TABLE)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_mark_outranks_the_setting(read, encoding):
    assert read(TABLE.encode(encoding), encoding="windows-1250") == read(TABLE)


@pytest.mark.parametrize(
    ("content", "encoding", "cause"),
    [
        (TABLE.encode() + "3,ü".encode()[:-1], "auto", "line 4 is not UTF-8 text"),
        (b"plan,name\n" + b"1,Nord\n" * 26_999 + b"\xff", "auto", "line 27001 is not UTF-8 text"),
        (TABLE.encode("utf-16")[:-1], "auto", "line 3 is not UTF-16LE text"),
        (TABLE.encode("utf-16-le"), "utf-16", "line 1 is not UTF-16 text"),
        (TABLE.encode("utf-32"), "auto", "line 1 is not UTF-16LE text"),
        (b"plan,name\n1,\x81\n", "windows-1252", "line 2 is not WINDOWS-1252 text"),
        (TABLE + "3,\0\n", "auto", "line 4 is not UTF-8 text, since it has a NUL"),
        (TABLE + "3,Z\ufffdrich\n", "auto", "line 4, column 4: an earlier program has replaced"),
        (b"PK\x03\x04\x14\x00", "windows-1252", "save it as CSV or JSON"),
        (gzip.compress(TABLE.encode(), mtime=0), "auto", "save it as CSV or JSON"),
    ],
    ids=range(10),
)
def test_what_is_not_text_is_refused_with_its_line(read, content, encoding, cause):
    with pytest.raises(Refused, match=cause):
        read(content, encoding=encoding)


@pytest.mark.parametrize(
    "content",
    [
        "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n",
        '<?xml version="1.0"?>\n<rates>\n<rate>1</rate>\n</rates>\n',
        "<html>\n<body>Not found, sorry</body>\n</html>\n",
        f"```csv\n{TABLE}```\n",
    ],
)
def test_text_that_is_no_table_is_refused(read, content):
    with pytest.raises(Refused, match=r"prices\.csv: line \d"):
        read(content)


@pytest.mark.parametrize("rows", [[{"a": 1}, {"a": 2}], [{"a": "x", "b": 1}, {"a": "y", "b": 2}]])
def test_json_under_another_name_is_refused_with_the_name_that_it_needs(read, rows):
    for content in (json.dumps(rows), json.dumps(rows, indent=1), "\n".join(map(json.dumps, rows))):
        with pytest.raises(Refused, match=r"prices \(read as CSV, since its name does not end in \.json\)"):
            read(content, "prices")
    assert read(TABLE, "prices") == read(TABLE)
