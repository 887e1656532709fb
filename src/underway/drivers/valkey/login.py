"""This module keeps the applications' user at the Secret's password.

It does so on each engine, because users are not replicated.
"""

import hashlib

from underway.drivers.interface import Login
from underway.drivers.state import Obstacle
from underway.drivers.valkey.connection import Command
from underway.drivers.valkey.launch import APPLICATION_USER
from underway.drivers.valkey.reading import Reading


def password_rule(password: str) -> str:
    return f"#{hashlib.sha256(password.encode()).hexdigest()}"


def login_commands(login: Login | None, reading: Reading) -> list[Command]:
    if login is None or not login.password or _is_the_only_one(login, reading):
        return []
    return [("ACL", "SETUSER", APPLICATION_USER, "on", "resetpass", password_rule(login.password))]


def login_obstacle(login: Login | None, reading: Reading) -> Obstacle | None:
    if login and not login.password:
        return Obstacle("LoginFails", "the password in its credentials Secret is empty")
    if login and not _is_the_only_one(login, reading):
        return Obstacle("LoginFails", "it does not take the password in its credentials Secret")
    if int(reading.info["connected_clients"]) >= int(reading.info["maxclients"]) - _replicas(reading):
        return Obstacle("TooManyClients", "it has as many clients as `maxclients` allows")
    return None


def _replicas(reading: Reading) -> int:
    """Count the replicas, which take places under `maxclients` too, but are not counted as clients."""
    return int(reading.info["connected_slaves"])


def _is_the_only_one(login: Login, reading: Reading) -> bool:
    rules = reading.users[APPLICATION_USER]
    return "on" in rules and [rule for rule in rules if rule[0] == "#"] == [password_rule(login.password)]
