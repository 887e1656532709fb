"""`kubectl drain` of an engine's node."""

import contextlib


@contextlib.contextmanager
def draining(site, engine):
    node = site.node_of(f"{engine}-0")
    with site.start("kubectl", "drain", node, "--timeout=120s") as drain:
        try:
            yield drain
        finally:
            drain.kill()
            site.kubectl("uncordon", node)


def finishes(drain):
    out, err = drain.communicate()
    assert drain.returncode == 0, out + err
