"""An application that logs in again and again, with whatever a Secret has at the moment."""

import contextlib
import threading

import psycopg
import valkey

from tests.support.credentials import entries
from tests.support.waiting import until


def log_in(driver, host, login, **more):
    """Return whether the login works. Any other failure is raised."""
    try:
        if driver == "postgres":
            details = {
                "host": host,
                "user": login["username"],
                "password": login["password"],
                "dbname": "app",
            }
            psycopg.connect(**details | more, connect_timeout=20).close()
        else:
            with valkey.Valkey(
                host, username=login["username"], password=login["password"], **more
            ) as client:
                client.ping()
    except valkey.AuthenticationError:
        return False
    except psycopg.OperationalError as error:
        if "authentication failed" in str(error) or "not permitted to log in" in str(error):
            return False
        raise
    return True


@contextlib.contextmanager
def logging_in(driver, host, place, *secrets):
    """No login may fail during the block. Yields the count of logins by each password."""
    counts, failures, ended = {}, [], threading.Event()

    def work():
        while not ended.is_set():
            for login in [entries(place, each) for each in secrets] * 10:
                try:
                    worked = log_in(driver, host, login)
                except (valkey.ValkeyError, psycopg.Error) as error:
                    worked = error
                counts[login["password"]] = counts.get(login["password"], 0) + 1
                failures.extend([] if worked is True else [(login["username"], worked)])

    thread = threading.Thread(target=work)
    thread.start()
    try:
        until(lambda: len(counts) >= len(secrets), "the first logins")
        yield counts
        latest = {entries(place, each)["password"] for each in secrets}
        until(lambda: latest <= counts.keys(), "logins with the latest passwords")
    finally:
        ended.set()
        thread.join()
    print(f"{sum(counts.values())} logins with {len(counts)} passwords")
    assert not failures
