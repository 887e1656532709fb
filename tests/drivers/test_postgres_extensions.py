"""The extensions that the values declare, in a real server."""

import pytest
from msgspec.structs import replace

from tests.drivers.container import accounts_of
from tests.drivers.postgres_support import Pod, settings
from tests.support.waiting import eventually
from underway.api import Database
from underway.core import Refused
from underway.drivers import Posture, Stamp

pytestmark = pytest.mark.programs

WHERE = """
SELECT extname || ' in ' || extnamespace::regnamespace FROM pg_extension WHERE extname != 'plpgsql' ORDER BY 1
"""


def declaring(*extensions):
    return replace(settings(), databases=(Database(name="app", extensions=extensions),))


@pytest.fixture
async def pod(tmp_path):
    pod = Pod(tmp_path, "s1-e1", declaring("pg_stat_statements"))
    try:
        await pod.start()
        await pod.ready()
        await pod.become(Posture("open"))
        await pod.session.stamp(Stamp("ours", 1))
        await pod.apply(accounts_of(pod.driver, pod.credentials))
        yield pod
    finally:
        await pod.remove()


async def test_untrusted_ones_are_created_with_what_they_require_and_none_is_dropped(pod):
    await pod.state_when(lambda _: pod.ask(WHERE) == ["pg_stat_statements in public"])
    await pod.session.configure(declaring("earthdistance", "uuid-ossp"))
    wanted = [f"{name} in public" for name in ("cube", "earthdistance", "pg_stat_statements", "uuid-ossp")]
    await pod.state_when(lambda _: pod.ask(WHERE) == wanted)
    assert pod.ask("SELECT rolsuper FROM pg_roles WHERE rolname = current_user") == [False]


async def test_one_that_the_image_lacks_is_refused_and_one_that_fails_is_a_warning(pod):
    with pytest.raises(Refused, match="has no extension vector"):
        await pod.session.configure(declaring("vector"))
    pod.ask("CREATE TYPE hstore AS (a int)")
    await pod.session.configure(declaring("hstore"))

    async def warned():
        await pod.session.state()
        return any("hstore cannot be created" in each for each in (await pod.session.vitals()).warnings)

    await eventually(warned, "a warning")
    assert (await pod.session.state()).writable
