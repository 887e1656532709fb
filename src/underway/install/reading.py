"""Reads a values file as Helm would, and refuses what Helm would misread in silence."""

import codecs
import re
from pathlib import Path
from typing import Any

import yaml

from underway.core import Refused

MAX_BYTES = 1 << 20
_MAX_NODES = 200_000


class _Loader(yaml.SafeLoader):
    """YAML 1.1 as Helm has it: y and n are booleans, and a date or a time is text."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen: set[str] = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise _error(key, f"{key.value!r} is given twice; keep one")
                seen.add(key.value)
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}

    def construct_whole_number(self, node: yaml.ScalarNode) -> object:
        if re.fullmatch(r"[-+]?0[0-9_]+", node.value):
            raise _error(node, f"Helm would read {node.value} as an octal number; quote it, or drop the zero")
        return node.value if ":" in node.value else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_whole_number)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda loader, node: node.value)
_Loader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile("^[yYnN]$"), list("yYnN"))
_Loader.bool_values = _Loader.bool_values | {"y": True, "n": False}


def read_values(file: Path) -> object:
    try:
        documents = [each for each in yaml.load_all(_text(file), _Loader) if each is not None]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        hint = "; indent with spaces, not tabs" if "\\t" in str(error.problem) else ""
        raise Refused(f"{where}{error.problem}{hint}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise Refused(f"it is not YAML: {str(error).splitlines()[0]}") from None
    if len(documents) > 1:
        raise Refused("it has several documents, which Helm 3 and Helm 4 read differently; join them")
    _limit_aliases(documents)
    return documents[0] if documents else {}


def _text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refused(f"cannot read it: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise Refused(f"it is over {MAX_BYTES >> 20} MiB, which is more than a Helm release can hold")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise Refused("it is saved as UTF-16, which Helm 4 cannot read; save it as UTF-8")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Refused(f"line {line} is not UTF-8, which Helm requires; save the file as UTF-8") from None


def _limit_aliases(documents: list[Any]) -> None:
    """A small file can stand for an endless one."""
    waiting = list(documents)
    for _ in range(_MAX_NODES):
        if not waiting:
            return
        node = waiting.pop()
        waiting += node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    raise Refused(f"its aliases expand to more than {_MAX_NODES} values")


def _error(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
