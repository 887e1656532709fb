"""The images on every node. Each layer is built once for what goes into it."""

import hashlib
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import underway
from underway.lab.errors import LabError
from underway.lab.impl import elf, image_files, oci
from underway.lab.impl.cache import Cache
from underway.lab.impl.conda import conda_tree
from underway.lab.impl.daemon import SYSTEM_PATH
from underway.lab.impl.dependencies import runtime_dependencies
from underway.lab.impl.oci import Image, Layer
from underway.lab.impl.programs import VALKEY_VERSIONS, Programs
from underway.lab.impl.progress import spinner

PAUSE_IMAGE = "pause:1"
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_PATH = f"PATH={SYSTEM_PATH}"


@dataclass(frozen=True)
class Images:
    cache: Cache
    programs: Programs

    def preloaded(self) -> list[Image]:
        operator = self.operator(Path(underway.__file__).parent, underway.__version__)
        return [self._pause(), *map(self._valkey, VALKEY_VERSIONS), operator]

    def operator(self, source: Path, tag: str) -> Image:
        if not (source / "__init__.py").is_file():
            raise LabError(f"{source} is not a copy of the underway package: it has no __init__.py.")
        if not _TAG.fullmatch(tag):
            raise LabError(f"{tag!r} is not an image tag: use letters, digits, '_', '.' and '-'.")
        system = self.programs.image_system()
        python = conda_tree(self.cache, "python", image_files.PYTHON_VERSION)
        dependencies = runtime_dependencies("underway")
        runtime = self._layer(
            "runtime",
            (system, python, [(each.name, each.version) for each in dependencies]),
            lambda root: image_files.add_runtime(root, system, python, dependencies),
        )
        package = self._layer(
            "package",
            (python, _content_digest(source)),
            lambda root: image_files.add_package(root, source, python),
        )
        user = image_files.OPERATOR_UID
        config = {"Entrypoint": ["underway"], "User": f"{user}:{user}", "Env": [_PATH, "LANG=C.UTF-8"]}
        return Image(f"underway:{tag}", [self._base(), runtime, package], config)

    def _pause(self) -> Image:
        return Image(PAUSE_IMAGE, [self._base()], {"Entrypoint": ["sleep", "inf"], "Env": [_PATH]})

    def _valkey(self, version: str) -> Image:
        valkey = self.programs.tree("valkey-server", version)
        layer = self._layer(f"valkey-{version}", valkey, lambda root: image_files.add_valkey(root, valkey))
        config = {
            "Entrypoint": ["docker-entrypoint.sh"],
            "Cmd": ["valkey-server"],
            "WorkingDir": "/data",
            "Env": [_PATH, f"VALKEY_VERSION={version}"],
        }
        return Image(f"valkey/valkey:{version}", [self._base(), layer], config)

    def _base(self) -> Layer:
        system = self.programs.image_system()
        return self._layer("base", system, lambda root: image_files.add_base(root, system))

    def _layer(self, name: str, inputs: object, fill: Callable[[Path], None]) -> Layer:
        def build(folder: Path) -> None:
            with spinner(f"Building the {name} layer"), tempfile.TemporaryDirectory(dir=folder) as root:
                fill(Path(root))
                Layer(folder).pack(Path(root), owners={"data": image_files.VALKEY_UID})

        recipe = [Path(str(module.__file__)).read_text() for module in (elf, image_files, oci)]
        return Layer(self.cache.entry(f"layer-{name}", (inputs, recipe), build))


def _content_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    names = sorted(path.name for path in folder.iterdir())
    ignored = image_files.NOT_SOURCE(folder, names)
    for path in (folder / name for name in names if name not in ignored):
        content = _content_digest(path) if path.is_dir() else hashlib.sha256(path.read_bytes()).hexdigest()
        digest.update(f"{path.name}\0{content}\0".encode())
    return digest.hexdigest()
