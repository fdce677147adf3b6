"""A service with a known cost: `costly_service.py MS [MODE]` uses MS of CPU for each request, and listens on $PORT."""

import os
import socket
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

COST_S, MODE = float(sys.argv[1]) / 1000, "".join(sys.argv[2:])


def burn(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        pass


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    answered = 0

    def do_GET(self):
        Handler.answered += 1
        if MODE == "dies" and Handler.answered > 5:
            os._exit(1)
        if MODE != "forks":
            burn(COST_S)
        elif child := os.fork():
            os.waitpid(child, 0)
        else:
            burn(COST_S)
            os._exit(0)
        status = 404 if MODE == "prefix" and not self.path.startswith("/api/") else 200
        self.wfile.write(b"HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n" % status)


if MODE == "starts-slowly":
    burn(0.5)
server = ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler, bind_and_activate=False)
server.socket = socket.create_server(server.server_address)
if MODE == "prefork":
    os.fork()
server.serve_forever()
