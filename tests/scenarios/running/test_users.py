"""Declared users, and the rotation of passwords."""

import pytest

from tests.support.credentials import edit
from tests.support.logins import log_in
from tests.support.site import NEW, subdomain
from tests.support.users import live_through
from tests.support.waiting import until

pytestmark = pytest.mark.lab


def test_a_user_is_declared_bound_rotated_and_removed_with_no_restart_and_no_failed_login(site):
    live_through(site)


@pytest.mark.soak
def test_a_secret_of_ones_own_is_awaited_and_followed(site):
    site.deploy(subdomain(image=NEW))
    site.kubectl("delete", "secret", "synced", "--ignore-not-found")
    site.apply(
        subdomain(
            image=NEW, users=[{"name": "guest", "access": "read", "secret": "synced"}], passwordGraceSeconds=8
        )
    )
    assert "Secret synced is missing" in site.until_waiting("UserSecretUnusable")["message"]
    site.kubectl("create", "secret", "generic", "synced", "--from-literal=password=first")
    until(lambda: "waiting" not in site.status(), "the Secret to be taken")

    def works(login):
        return log_in(site.driver.NAME, site.target().host, login)

    old, new = {"username": "guest", "password": "first"}, {"username": "guest_clone", "password": "second"}
    edit(site, new, "synced")
    until(lambda: works(new), "the new login to work")
    assert works(old)
    until(lambda: not works(old), "the old login to run out")
    edit(site, {"password": "echoed\n"}, "synced")
    assert "line break" in site.until_waiting("UserSecretUnusable")["message"]
    assert works(new)
    assert "is yours" in site.underway("rotate", "s1", "--user", "guest", check=False).stderr
    site.deploy(subdomain(image=NEW))


@pytest.mark.soak
def test_engines_whose_pods_have_the_old_passwords_come_back_after_a_crash(site):
    site.deploy(subdomain(image=NEW))
    site.client().set("kept", "yes")
    site.underway("rotate", "s1", "--grace", "0")
    pods = site.pod_uids()
    for engine in site.pair():
        process = site.direct(engine, operator=True).process()
        site.fault("kill", engine)
        site.until_well()
        assert site.direct(engine, operator=True).process() != process
    assert (site.client().get("kept"), site.pod_uids()) == ("yes", pods)
