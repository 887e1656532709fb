"""This module builds the images that every node has. Each layer is built once for the same inputs."""

import hashlib
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import underway
from underway.lab.errors import LabError
from underway.lab.impl import engine_files, image_files, oci
from underway.lab.impl.cache import Cache
from underway.lab.impl.conda import PREFIX, conda_tree
from underway.lab.impl.daemon import SYSTEM_PATH
from underway.lab.impl.dependencies import runtime_dependencies
from underway.lab.impl.oci import Image, Layer
from underway.lab.impl.programs import (
    POSTGRES_PROGRAMS,
    POSTGRES_VERSIONS,
    REDIS_VERSIONS,
    VALKEY_VERSIONS,
    Programs,
)
from underway.lab.impl.progress import spinner

PAUSE_IMAGE = "pause:1"
_HELM_VERSION = "3.19.0"
TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_NAME = re.compile(rf"([a-z0-9.-]+(:\d+)?/)?[a-z0-9]+([./_-][a-z0-9]+)*:{TAG.pattern}", re.ASCII)
_ALPINE_VERSIONS = ("17.10", "18.6")
_DATA_FOLDERS = "data", engine_files.POSTGRES_HOME, f"{engine_files.POSTGRES_HOME}/data"
_PATH = f"PATH={SYSTEM_PATH}"


@dataclass(frozen=True)
class Images:
    cache: Cache
    programs: Programs

    def preloaded(self) -> list[Image]:
        return [
            Image(PAUSE_IMAGE, [self.base()], {"Entrypoint": ["sleep", "inf"], "Env": [_PATH]}),
            *(self._key_value_store("valkey/valkey", version) for version in VALKEY_VERSIONS),
            *(self._key_value_store("redis", version) for version in REDIS_VERSIONS),
            *map(self._postgres, POSTGRES_VERSIONS),
            *map(self._alpine_postgres, _ALPINE_VERSIONS),
            self._present_operator(),
        ]

    @contextmanager
    def of_files(self, folder: Path, name: str, on_operator: bool) -> Iterator[Image]:
        """Yield an image of the folder's files. It lasts only for the block, as it is not worth caching."""
        if not folder.is_dir():
            raise LabError(f"{folder} is not a folder.")
        if not _NAME.fullmatch(name):
            raise LabError(f"{name!r} is not an image's name with a tag, such as prices:1.")
        below = self._present_operator() if on_operator else Image(name, [], {})
        with tempfile.TemporaryDirectory() as scratch:
            layer = Layer(Path(scratch))
            layer.pack(folder, owners={})
            yield Image(name, [*below.layers, layer], below.config)

    def operator(self, source: Path, tag: str) -> Image:
        if not (source / "__init__.py").is_file():
            raise LabError(f"{source} is not a copy of the underway package: it has no __init__.py.")
        if not TAG.fullmatch(tag):
            raise LabError(f"{tag!r} is not an image tag: use letters, digits, '_', '.' and '-'.")
        system = self.programs.image_system()
        python = conda_tree(self.cache, "python", image_files.PYTHON_VERSION)
        dependencies = runtime_dependencies("underway")
        runtime = self.layer(
            "runtime",
            (system, python, [(each.name, each.version) for each in dependencies]),
            lambda root: image_files.add_runtime(root, system, python, dependencies),
        )
        package = self.layer(
            "package",
            (python, _content_digest(source)),
            lambda root: image_files.add_package(root, source, python),
        )
        user = image_files.OPERATOR_UID
        config = {"Entrypoint": ["underway"], "User": f"{user}:{user}", "Env": [_PATH, "LANG=C.UTF-8"]}
        return Image(f"underway:{tag}", [self.base(), runtime, package], config)

    def helm(self) -> Image:
        program = self.programs.path("helm", _HELM_VERSION)
        layers = [self.base(), self.copies("helm", "usr/bin", [program])]
        return Image(f"alpine/helm:{_HELM_VERSION}", layers, {"Entrypoint": ["helm"], "Env": [_PATH]})

    def _present_operator(self) -> Image:
        return self.operator(Path(underway.__file__).parent, underway.__version__)

    def _key_value_store(self, repository: str, version: str) -> Image:
        name = repository.rpartition("/")[2]
        tree = self.programs.tree(f"{name}-server", version)
        libraries = self._libraries(tree, (f"{name}-server", f"{name}-cli"), ())
        own = self.layer(
            f"{name}-{version}", tree, lambda root: engine_files.add_key_value_store(root, tree, name)
        )
        config = {
            "Entrypoint": ["docker-entrypoint.sh"],
            "Cmd": [f"{name}-server"],
            "WorkingDir": "/data",
            "Volumes": {"/data": {}},
            "Env": [_PATH, f"{name.upper()}_VERSION={version}"],
        }
        return Image(f"{repository}:{version}", [self.base(), libraries, own], config)

    def _postgres(self, version: str) -> Image:
        tree, major = self.programs.tree("postgres", version), _major(version)
        libraries = self._libraries(tree, POSTGRES_PROGRAMS, engine_files.postgres_modules(tree))
        own = self.layer(
            f"postgres-{version}",
            (tree, POSTGRES_PROGRAMS),
            lambda root: engine_files.add_postgres(root, tree, major, POSTGRES_PROGRAMS),
        )
        config = _postgres_config(version, f"{_PATH}:/{engine_files.postgres_programs_folder(major)}")
        return Image(f"postgres:{version}", [self.base(), libraries, own], config)

    def _alpine_postgres(self, version: str) -> Image:
        traits = self.layer(
            f"postgres-{version}-alpine",
            POSTGRES_PROGRAMS,
            lambda root: engine_files.add_alpine_traits(root, _major(version), POSTGRES_PROGRAMS),
            engine_files.ALPINE_POSTGRES_UID,
        )
        layers = [*self._postgres(version).layers, traits]
        return Image(f"postgres:{version}-alpine", layers, _postgres_config(version, _PATH))

    def _libraries(self, tree: Path, programs: tuple[str, ...], modules: Sequence[Path]) -> Layer:
        system = self.programs.image_system()
        users = [*(tree / PREFIX / "bin" / name for name in programs), *modules]
        return self.layer(
            "libraries", users, lambda root: engine_files.add_libraries(root, system, tree, users)
        )

    def base(self) -> Layer:
        system = self.programs.image_system()
        return self.layer("base", system, lambda root: image_files.add_base(root, system))

    def copies(self, name: str, folder: str, files: Sequence[Path]) -> Layer:
        """Return a layer that has only these files, in `folder`."""

        def fill(root: Path) -> None:
            (root / folder).mkdir(parents=True)
            for file in files:
                shutil.copy(file, root / folder)

        return self.layer(name, (folder, files), fill)

    def layer(
        self, name: str, inputs: object, fill: Callable[[Path], None], user: int = engine_files.ENGINE_UID
    ) -> Layer:
        """Return the layer that `fill` makes. An engine's data folder in it belongs to `user`."""

        def build(folder: Path) -> None:
            with spinner(f"Building the {name} layer"), tempfile.TemporaryDirectory(dir=folder) as root:
                fill(Path(root))
                Layer(folder).pack(Path(root), dict.fromkeys(_DATA_FOLDERS, user))

        recipe = [Path(str(module.__file__)).read_text() for module in (engine_files, image_files, oci)]
        return Layer(self.cache.entry(f"layer-{name}", (inputs, recipe), build))


def _major(version: str) -> int:
    return int(version.partition(".")[0])


def _postgres_config(version: str, path: str) -> dict[str, object]:
    major = _major(version)
    volume = f"/{engine_files.postgres_volume(major)}"
    data = f"{volume}/{major}/docker" if major >= 18 else volume
    return {
        "Entrypoint": ["docker-entrypoint.sh"],
        "Cmd": ["postgres"],
        "StopSignal": "SIGINT",
        "Volumes": {volume: {}},
        "Env": [path, f"PG_MAJOR={major}", f"PG_VERSION={version}", f"PGDATA={data}"],
    }


def _content_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    names = sorted(path.name for path in folder.iterdir())
    ignored = image_files.NOT_SOURCE(folder, names)
    for path in (folder / name for name in names if name not in ignored):
        content = _content_digest(path) if path.is_dir() else hashlib.sha256(path.read_bytes()).hexdigest()
        digest.update(f"{path.name}\0{content}\0".encode())
    return digest.hexdigest()
