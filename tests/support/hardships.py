"""What the soak does to an engine's files, and the heavy work that it gives one, for each driver."""

import contextlib

from tests.support.waiting import until

SPIN = "local due = os.clock() + tonumber(ARGV[1]); while os.clock() < due do end"
"""It goes by processor time, since `TIME` stands still for the first five seconds of a script."""
_WAL_SEGMENT = 16 * 2**20


class Valkey:
    DAMAGE = "for f in appendonlydir/*.aof; do dd if=/dev/zero of=$f bs=512 count=1 conv=notrunc; done"
    RESTART_COSTS_S = 2.0
    """`appendfsync everysec`, and one more second for an fsync that is under way."""

    @staticmethod
    def way_back(site, engine):
        """A script that cuts its log back to where that ends now."""
        size, file = site.shell(engine, "stat -c '%s %n' appendonlydir/*.incr.aof").split()[-2:]
        return f"[ ! -e {file} ] || truncate -s {size} {file}"

    @staticmethod
    def keep_busy(client, seconds):
        client.eval_ro(SPIN, 0, seconds)

    @staticmethod
    def long_read(active, standby, seconds):
        """Returns the read, to be run in the background, and what makes it a hindrance."""
        return lambda: standby.eval_ro(SPIN, 0, min(seconds, 4)), lambda: None


class Postgres:
    DAMAGE = "dd if=/dev/zero of=pgdata/global/pg_control bs=512 count=1 conv=notrunc"
    RESTART_COSTS_S = 0

    @staticmethod
    def way_back(site, engine):
        with contextlib.closing(site.direct(engine, operator=True)) as client:
            ((file, offset),) = client.query("SELECT * FROM pg_walfile_name_offset(pg_current_wal_lsn())")
        return (
            f"cd pgdata/pg_wal; for f in 0???????????????????????; do [ ! $f \\> {file} ] || rm $f; done;"
            f" truncate -s {offset} {file}; truncate -s {_WAL_SEGMENT} {file}"
        )

    @staticmethod
    def keep_busy(client, seconds):
        due = f"statement_timestamp() + interval '{seconds} s'"
        client.query(f"DO $$ BEGIN WHILE clock_timestamp() < {due} LOOP END LOOP; END $$")

    @staticmethod
    def long_read(active, standby, seconds):
        """Replay must wait for the reader's lock."""
        active.set("read", "")
        until(lambda: standby.column("SELECT to_regclass('entries')")[0], "the table on the standby")
        standby.query("BEGIN; LOCK entries IN ACCESS SHARE MODE")
        return lambda: standby.query(f"SELECT pg_sleep({seconds}); COMMIT"), active.erase


HARDSHIPS = {"valkey": Valkey, "postgres": Postgres}
