"""The relay carries Valkey's sessions in a router pod.

It holds each reply until two engines have what the reply shows, and moves sessions to the next active.
"""

from underway.relay.orders import Certificates, Drop, Engine, Lead, Leave, Order

__all__ = ["Certificates", "Drop", "Engine", "Lead", "Leave", "Order"]
