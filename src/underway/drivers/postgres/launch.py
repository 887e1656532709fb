"""This module starts PostgreSQL as a standby of nobody, with all of its settings outside its data."""

import re
from importlib.resources import files as package_files

from underway.api import EngineSettings, image_tag
from underway.drivers.interface import Launch
from underway.drivers.postgres.postures import Told, files
from underway.drivers.postgres.settings import FIXED, FLOORED, at_start, rendered
from underway.drivers.state import CLOSED

IMAGE_PATTERN = r":([-A-Za-z0-9._]*pg)?(1[7-9]|[2-9][0-9])([-._][-A-Za-z0-9._]*)?(@[^/]+)?$"
"""The tag must name the major version, so that a change of that is seen before anything stops."""

SECRETS = {
    "APPLICATION_PASSWORD": "password",
    "OPERATOR_PASSWORD": "operator-password",
    "PGPASSWORD": "replication-password",
}
"""This maps each environment variable that holds a password to its key in the credentials."""

_HOME = "/var/lib/postgresql"

STOP_COPY = """\
read -r state way pid <"$POSTGRES_RUN/copy" && [ "$state" = running ] && kill -KILL "-$pid" 2>/dev/null
rm -f "$POSTGRES_RUN/copy"
"""

# The single-user server takes one statement to a line. The grants are what pg_rewind needs.
_SCHEMA = """\
CREATE ROLE app LOGIN
CREATE ROLE replicator LOGIN REPLICATION
CREATE DATABASE app OWNER app
CREATE SCHEMA underway CREATE TABLE stamp (identity text NOT NULL, epoch bigint NOT NULL)
GRANT EXECUTE ON FUNCTION pg_ls_dir(text, boolean, boolean), pg_stat_file(text, boolean) TO replicator
GRANT EXECUTE ON FUNCTION pg_read_binary_file(text) TO replicator
GRANT EXECUTE ON FUNCTION pg_read_binary_file(text, bigint, bigint, boolean) TO replicator"""


def major_version(image: str) -> int | None:
    found = re.search(IMAGE_PATTERN, image)
    return int(found[2]) if found else None


def script(*names: str) -> str:
    folder = package_files("underway.drivers.postgres")
    lines = "".join((folder / name).read_text() for name in names).splitlines()
    # A change of a comment must not look like a change of the pod, which would ask for a restart.
    return "".join(f"{line}\n" for line in lines if line and not line.lstrip().startswith("#"))


def launch(engine: str, port: int, run: str, tls_path: str, settings: EngineSettings) -> Launch:
    wanted, closed = at_start(settings), files(engine, Told(CLOSED))
    ours = FIXED | {"port": str(port), "cluster_name": engine, "hba_file": f"{run}/hba.conf"}
    if settings.internal_tls:
        ours |= {"ssl": "on", "ssl_cert_file": f"{tls_path}/tls.crt", "ssl_key_file": f"{tls_path}/tls.key"}
    text = f"{rendered(wanted)}include 'live.conf'\n{rendered(ours)}include 'posture.conf'\n"
    return Launch(
        command='sh -c "$POSTGRES_START"',
        environment={
            "POSTGRES_START": script("volume.sh", "start.sh"),
            "POSTGRES_STOP_COPY": STOP_COPY,
            "POSTGRES_RUN": run,
            "POSTGRES_MAJOR": str(major_version(settings.image)),
            "POSTGRES_SCHEMA": _SCHEMA,
            "POSTGRES_SETTINGS": f"{text}include_if_exists 'floor.conf'",
            "POSTGRES_CLOSED": closed.settings,
            "POSTGRES_CLOSED_HBA": closed.hba,
            **{f"WANTED_{name.upper()}": wanted[name] for name in FLOORED},
        },
        secrets=SECRETS,
        stop_signal="INT",
        user=70 if "alpine" in image_tag(settings.image) else 999,
        user_name="postgres",
        # From 18 on the images have their volume one level up, and some have a link that breaks the old path.
        data_path=f"{_HOME}/data" if major_version(settings.image) == 17 else _HOME,
        # Files change in place, so they are set aside when the server stops to be rewound or replaced.
        set_aside=":",
        erase=f"{script('volume.sh')}erase",
        tls_port=port,
        unlock="rm -f pgdata/underway.passwords && : >pgdata/underway.own-passwords",
    )
