"""Redis 8's image has modules beside its programs. conda-forge has none, so the test builds a tiny one."""

import shutil
import subprocess

import pytest

from tests.drivers.valkey_support import Pod
from underway.api import EngineSettings
from underway.drivers import Posture
from underway.lab import program

pytestmark = [
    pytest.mark.programs,
    pytest.mark.skipif(not shutil.which("cc"), reason="it needs a C compiler"),
]

# A module's context begins with the function that finds the others.
SOURCE = """
int RedisModule_OnLoad(void **context, void **arguments, int count) {
  void (*name)(void *, const char *, int, int);
  ((int (*)(const char *, void *)) context[0])("RedisModule_SetModuleAttribs", &name);
  name(context, NAME, 1, 1);
  return 0;
}
"""


@pytest.mark.parametrize("named", [False, True], ids=["by itself", "with one of them in the settings"])
async def test_the_images_modules_are_loaded_once(tmp_path, named):
    (modules := tmp_path / "lib/redis/modules").mkdir(parents=True)
    for name in ("first", "second"):
        command = ["cc", "-shared", "-fPIC", f'-DNAME="{name}"', "-o", modules / f"{name}.so", "-xc", "-"]
        subprocess.run(command, input=SOURCE, text=True, check=True)
    config = {"loadmodule": str(modules / "first.so")} if named else {}
    pod = Pod(tmp_path / "bin", "s1-e1", program("redis-server", "8.8.0"), config)
    try:
        await pod.start()
        await pod.ready()
        await pod.session.apply_posture(Posture("open"))
        loaded = {each["name"] for each in pod.operator().module_list()}
        await pod.session.configure(EngineSettings(driver="valkey", image="redis:8", config=config))
        assert [*pod.operator().config_get("propagation-error-behavior").values()] == ["panic-on-replicas"]
    finally:
        await pod.remove()
    assert {"first", "second"} <= loaded
