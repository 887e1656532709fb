"""For how long new connections to a Service go to a router whose node has died."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor

_EVERY_S = 0.02
_CONNECT_S = 0.5
_CLEAN_S = 3.0
_LONGEST_S = 90.0


def failing_for_ms(site, with_leader):
    """From the power cut until the start of the last connection that is not accepted."""
    routers = {pod["spec"]["nodeName"] for pod in site.list("pods", "underway.dev/component=router")}
    leading = site.node_of(site.leader("agent"))
    node = leading if with_leader else min(routers - {leading})
    site.put_on(node, "router")
    site.until_well()
    target, failed_at = site.target(), []

    def connect():
        began_at = time.monotonic()
        try:
            socket.create_connection((target.host, target.port), _CONNECT_S).close()
        except OSError:
            failed_at.append(began_at)

    # The node is cut off at once, and the fault then takes a while to return.
    died_at = time.monotonic()
    with site.faulty("kill", node), ThreadPoolExecutor(round(2 * _CONNECT_S / _EVERY_S)) as pool:
        while time.monotonic() < min(max(failed_at, default=died_at) + _CLEAN_S, died_at + _LONGEST_S):
            pool.submit(connect)
            time.sleep(_EVERY_S)
    site.until_well()
    site.kubectl(
        "wait", "--for=condition=Ready", "pods", "-l", "underway.dev/component=router", "--timeout=90s"
    )
    return 1000 * (max(failed_at) - died_at)
