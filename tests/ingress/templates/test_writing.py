"""Files stay within their folder."""

import pytest

from tests.ingress.templates.support import IDENTITY
from underway.core import Refused
from underway.ingress.templates import write_files


def test_keys_are_for_the_owner_alone_even_in_a_file_that_was_open(tmp_path):
    write_files({"conf/a": "é\r\n", "conf/b": ""}, tmp_path)
    write_files({"conf/b": IDENTITY.key, "router/certs/a:b.pem": ""}, tmp_path)
    assert (tmp_path / "conf/a").read_bytes() == "é\r\n".encode()
    assert sorted(each.name for each in (tmp_path / "conf").iterdir()) == ["a", "b"]
    assert {(tmp_path / name).stat().st_mode & 0o777 for name in ("conf/b", "router/certs/a:b.pem")} == {
        0o600
    }


@pytest.mark.parametrize("name", ["../a", "a/../../b", "{outside}/a", ""])
def test_a_name_that_leaves_the_folder_stops_all_writing(tmp_path, name):
    with pytest.raises(Refused):
        write_files({"fine": "", name.format(outside=tmp_path): ""}, tmp_path / "out")
    assert list(tmp_path.iterdir()) == []


def test_no_link_is_followed(tmp_path):
    out, other = tmp_path / "out", tmp_path / "other"
    out.mkdir()
    other.mkdir()
    (out / "conf").symlink_to(other)
    (out / "file").symlink_to(other / "file")
    write_files({"file": "new"}, out)
    with pytest.raises(Refused, match="a link or a file is in the way"):
        write_files({"conf/a": ""}, out)
    assert (out / "file").read_text() == "new"
    assert list(other.iterdir()) == []


def test_a_failure_names_the_file_and_leaves_no_draft(tmp_path):
    (tmp_path / "conf/a").mkdir(parents=True)
    with pytest.raises(IsADirectoryError) as caught:
        write_files({"conf/a": ""}, tmp_path)
    assert caught.value.filename == str(tmp_path / "conf/a")
    assert [each.name for each in (tmp_path / "conf").iterdir()] == ["a"]
