import os
from pathlib import Path

import pytest

from underway.lab.impl.cache import Cache
from underway.lab.impl.dependencies import runtime_dependencies
from underway.lab.impl.oci import Layer


def test_an_entry_is_built_once_for_its_inputs(tmp_path: Path) -> None:
    builds: list[Path] = []
    first, again, other = (Cache(tmp_path).entry("thing", inputs, builds.append) for inputs in (1, 1, 2))
    assert first == again != other
    assert len(builds) == 2


def test_an_interrupted_build_starts_afresh(tmp_path: Path) -> None:
    def interrupted(folder: Path) -> None:
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Cache(tmp_path).entry("thing", 1, interrupted)
    entry = Cache(tmp_path).entry("thing", 1, lambda folder: (folder / "whole").touch())
    assert [path.name for path in entry.iterdir()] == ["whole"]


def test_a_layer_depends_on_neither_times_nor_umask(tmp_path: Path) -> None:
    def digest(name: str, content: str, mode: int, time: int) -> str:
        file = tmp_path / name / "root/file"
        file.parent.mkdir(parents=True)
        file.write_text(content)
        file.chmod(mode)
        os.utime(file, (time, time))
        layer = Layer(tmp_path / name)
        layer.pack(file.parent, owners={})
        return layer.digest

    assert digest("a", "same", 0o600, 1) == digest("b", "same", 0o664, 2) != digest("c", "other", 0o600, 1)


def test_runtime_dependencies_are_followed_but_extras_are_not() -> None:
    names = {each.name.lower() for each in runtime_dependencies("underway")}
    assert {"aiohttp", "yarl", "lightkube-models"} <= names
    assert not {"pytest", "py-rattler", "underway"} & names
