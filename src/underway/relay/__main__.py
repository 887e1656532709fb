"""This module is the relay's process. Its argument is the socket on which the router gives orders."""

import socket
import sys

import uvloop

from underway.core import allow_all_files, run_process
from underway.relay.impl.server import serve

if __name__ == "__main__":
    allow_all_files()
    run_process(lambda: serve(socket.socket(fileno=int(sys.argv[1]))), uvloop.new_event_loop)
