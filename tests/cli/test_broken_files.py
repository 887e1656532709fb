"""A message about a broken file never quotes a line of a Secret."""

import pytest

from tests.cli.command import underway

BROKEN = "password: hunter2: x"


@pytest.mark.parametrize("command", [["validate"], ["plan", "-f"]], ids=["validate", "plan"])
@pytest.mark.parametrize(
    "text",
    [
        f"kind: Secret\nstringData:\n  {BROKEN}\n",
        f"  apiVersion: v1\n  stringData:\n    {BROKEN}\n",
        f"- apiVersion: v1\n  stringData:\n    {BROKEN}\n",
    ],
    ids=["only a kind", "indented", "in a list"],
)
def test_the_line_is_named_and_not_quoted(tmp_path, command, text):
    (file := tmp_path / "secret.yaml").write_text(text)
    done = underway(*command, str(file))
    said = done.stdout + done.stderr
    assert done.returncode == 1
    assert "line 3" in said and "hunter2" not in said
