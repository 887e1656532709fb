"""JSON over HTTP, between parties that share a secret."""

import contextlib
import hmac
import http.client
import json
import socket
import socketserver
import threading
from http.server import BaseHTTPRequestHandler

MAX_REQUEST_BYTES = 64 * 1024


class Refusal(Exception):
    def __init__(self, status, why):
        super().__init__(why)
        self.status = status


def serve(host, port, secret, routes):
    """In the background. A route such as "POST /open" gets the request's fields as its arguments."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            try:
                status, answer = 200, json.dumps(self.outcome())
            except Refusal as refusal:
                status, answer = refusal.status, str(refusal)
            except (TypeError, ValueError) as error:
                status, answer = 400, str(error)
            self.send_response(status)
            self.send_header("Content-Length", str(len(answer.encode())))
            self.end_headers()
            self.wfile.write(answer.encode())

        do_GET = do_POST

        def outcome(self):
            length = int(self.headers.get("Content-Length", 0))
            if not 0 <= length <= MAX_REQUEST_BYTES:
                self.close_connection = True
                raise Refusal(413, "the request is too long")
            body = self.rfile.read(length)
            shown = self.headers.get("Authorization", "")
            if not hmac.compare_digest(shown.encode(), f"Bearer {secret}".encode()):
                raise Refusal(401, "the secret is missing or wrong")
            if (route := routes.get(f"{self.command} {self.path}")) is None:
                raise Refusal(404, "there is no such call")
            return route(**json.loads(body or "{}"))

        def handle(self):
            with contextlib.suppress(ConnectionError):
                super().handle()

        def log_message(self, *_):
            pass

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = daemon_threads = True
        request_queue_size = 128

    threading.Thread(target=Server((host, port), Handler).serve_forever, daemon=True).start()


class Peer:
    """One connection. It is never made anew, and whatever goes wrong on it is an OSError."""

    def __init__(self, host, port, secret, timeout_s=None):
        self._connection = http.client.HTTPConnection(host, port, timeout=timeout_s)
        self._connection.auto_open = False
        self._connection.connect()
        self._headers = {"Authorization": f"Bearer {secret}"}

    def post(self, path, **fields):
        try:
            self._connection.request("POST", path, json.dumps(fields).encode(), self._headers)
            response = self._connection.getresponse()
            answer = response.read()
        except http.client.HTTPException as error:
            raise ConnectionError(repr(error)) from error
        if response.status != 200:
            raise ConnectionError(f"{response.status} {answer.decode()}")
        return json.loads(answer)

    def close(self):
        self._connection.close()
