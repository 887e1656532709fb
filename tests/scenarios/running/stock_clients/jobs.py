"""The one job of Celery and RQ. As a program, it sends jobs to both until its input ends."""

import os
import select
import sys

import celery
import redis
import rq

URL = os.environ["URL"]
app = celery.Celery("jobs", broker=URL, backend=URL)


def note(queue, number):
    with redis.Redis.from_url(URL) as client:
        client.rpush(f"{queue}:done", number)
    return number


noting = app.task(note)

if __name__ == "__main__":
    from jobs import noting

    queue, sent = rq.Queue(connection=redis.Redis.from_url(URL)), 0
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], 0.1)[0]:
        queue.enqueue("jobs.note", "rq", sent)
        assert noting.delay("celery", sent).get(timeout=60) == sent
        sent += 1
    print(sent)
