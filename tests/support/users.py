"""A declared user's life: its Secret, a Binding, a shell, rotations and its removal."""

from tests.support.credentials import entries
from tests.support.logins import log_in, logging_in
from tests.support.shop import Shop
from tests.support.site import NEW, subdomain
from tests.support.waiting import until

SECRET = "s1-credentials.analyst"
_ASKING = {
    "valkey": ("GET", "greeting"),
    "postgres": ("-Atc", "SELECT value FROM entries WHERE key = 'greeting'"),
}
_WRITING = {"valkey": ("DEL", "greeting"), "postgres": ("-c", "DELETE FROM entries")}


def live_through(site):
    shop, driver = Shop(site), site.driver.NAME
    site.deploy(subdomain(image=NEW))
    pods, host = site.pod_uids(), site.target().host
    site.kubectl("delete", "secret", "own-login", "--ignore-not-found")
    site.kubectl("create", "secret", "generic", "own-login", '--from-literal=password=a "first" one')
    users = [
        {"name": "analyst", "access": "read"},
        {"name": "guest", "access": "read", "secret": "own-login"},
    ]
    site.deploy(subdomain(image=NEW, users=users, bindableFrom=[shop.namespace]))
    site.client().set("greeting", "hello")
    shop.bind(user="analyst")
    shop.until_said("Bound")
    first = site.ask("connect", "s1", "--user", "analyst")
    assert log_in(driver, host, site.ask("connect", "s1", "--user", "guest"))

    assert site.underway("shell", "s1", "--user", "analyst", "--", *_ASKING[driver]).stdout == "hello\n"
    assert (
        site.underway("shell", "s1", "--user", "analyst", "--", *_WRITING[driver], check=False).returncode
        == 1
    )

    before = entries(site)
    with site.losing_nothing(), logging_in(driver, host, shop, "store-binding"):
        rotated = site.ask("rotate", "s1")["logins"]
        assert (
            entries(shop, "store-binding")["password"]
            == entries(site, SECRET)["password"]
            != first["password"]
        )
    assert {each["user"] for each in rotated} == {"", "analyst", site.driver.USERS["password"]}
    assert all(entries(site)[key] != before[key] for key in before if key.endswith("password"))
    second = entries(site, SECRET)
    assert [log_in(driver, host, each) for each in (before, first, second)] == [True, True, True]

    site.switch_over()
    site.underway("rotate", "s1", "--user", "analyst", "--grace", "0")
    assert [log_in(driver, host, each) for each in (first, second, entries(site, SECRET))] == [
        False,
        False,
        True,
    ]

    site.deploy(subdomain(image=NEW))
    assert not log_in(driver, host, entries(site, SECRET))
    until(lambda: not site.list("pods", "underway.dev/component=shell"), "the shells' pods to go")
    assert (site.client().get("greeting"), site.pod_uids()) == ("hello", pods)
    site.kubectl("delete", "namespace", shop.namespace, "--wait=false")
