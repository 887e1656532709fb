"""This module is the relay's process. Its argument is the socket on which the router gives orders."""

import resource
import socket
import sys

import uvloop

from underway.core import run_process
from underway.relay.impl.server import serve

if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    run_process(lambda: serve(socket.socket(fileno=int(sys.argv[1]))), uvloop.new_event_loop)
