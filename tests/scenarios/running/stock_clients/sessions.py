"""Four libraries write with their default settings until standard input ends, and print what they saw."""

import asyncio
import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import asyncpg
import django
import psycopg
import sqlalchemy
from django.conf import settings
from django.db import connection, models, transaction

LOGIN = {key: os.environ[f"PG{key.upper()}"] for key in ("host", "user", "password", "database")}
DONE = threading.Event()

settings.configure(
    DATABASES={
        "default": {"ENGINE": "django.db.backends.postgresql", "NAME": LOGIN["database"]}
        | {key.upper(): LOGIN[key] for key in ("host", "user", "password")}
    }
)
django.setup()


class Visit(models.Model):
    library = models.TextField()

    class Meta:
        app_label, db_table = "shop", "visits"


def repeat(write):
    count = 0
    while not DONE.wait(0.01):
        write()
        count += 1
    return count


def with_psycopg():
    with psycopg.connect() as session:

        def write():
            session.execute("INSERT INTO visits (library) VALUES (%s)", ["psycopg"])
            session.commit()

        return repeat(write)


def with_asyncpg():
    async def write():
        async with pool.acquire() as session, session.transaction():
            await session.execute("INSERT INTO visits (library) VALUES ($1)", "asyncpg")

    async def connect():
        return await asyncpg.create_pool()

    with asyncio.Runner() as runner:
        pool = runner.run(connect())
        return repeat(lambda: runner.run(write()))


def with_sqlalchemy():
    engine = sqlalchemy.create_engine("postgresql+psycopg://")
    visits = sqlalchemy.Table("visits", sqlalchemy.MetaData(), autoload_with=engine)

    def write():
        with engine.begin() as session:
            session.execute(visits.insert().values(library="sqlalchemy"))

    return repeat(write)


def with_django():
    @transaction.atomic
    def write():
        assert Visit.objects.filter(pk=Visit.objects.create(library="django").pk).exists()

    return repeat(write)


with connection.schema_editor() as editor:
    editor.create_model(Visit)
with ThreadPoolExecutor(4) as threads:
    libraries = with_psycopg, with_asyncpg, with_sqlalchemy, with_django
    running = {each.__name__.removeprefix("with_"): threads.submit(each) for each in libraries}
    print("ready", flush=True)
    sys.stdin.read()
    DONE.set()
print(
    json.dumps(
        {
            name: repr(each.exception()) if each.exception() else each.result()
            for name, each in running.items()
        }
    )
)
