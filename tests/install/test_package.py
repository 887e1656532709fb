"""What the sdist and the wheel hold."""

import subprocess
import sys
import tarfile
import zipfile

from tests.support.checkout import ROOT


def files_under(folder):
    found = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path) for path in found if "__pycache__" not in path.parts}


def test_they_hold_every_file_of_the_package_and_of_the_chart(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-d", tmp_path], cwd=ROOT, check=True)
    package, chart = files_under(ROOT / "src/underway"), files_under(ROOT / "chart")
    assert {"lab/impl/boot.sh", "drivers/valkey/starter.yaml"} <= package
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wanted = {f"underway/{name}" for name in package} | {f"underway/chart/{name}" for name in chart}
        assert wanted - set(wheel.namelist()) == set()
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as sdist:
        wanted = {f"src/underway/{name}" for name in package} | {f"chart/{name}" for name in chart}
        wanted |= {"Containerfile", ".dockerignore", "constraints.txt", "LICENSE", "README.md"}
        assert wanted - {name.partition("/")[2] for name in sdist.getnames()} == set()
