"""A loopback proxy that mistreats requests to a sayso server, as a network might.

Give a client `PROXY/NAME/PLAN` as its server. PLAN says what happens to each request made under
NAME in turn, with commas between, and its last word holds from then on:

    pass    nothing
    lose    the server acts, and the connection closes with no reply
    cut     the server acts, and half of the reply arrives
    502     the server acts, and the reply is a gateway's error page
    twice   the server gets it twice, and the second reply arrives
    block   the server never gets it
    stall   the server never gets it, and the connection stays silent

`GET PROXY/NAME` lists the requests made so far.
"""

import contextlib
import http.client
import json
import sys
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

seen: defaultdict[str, list[str]] = defaultdict(list)


class Proxy(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        name, _, rest = self.path[1:].partition("/")
        if not rest:
            return self.reply(200, json.dumps(seen[name]).encode())
        plan, _, path = rest.partition("/")
        fates = plan.split(",")
        fate = fates[min(len(seen[name]), len(fates) - 1)]
        seen[name].append(f"{self.command} /{path}")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if fate == "stall":
            self.rfile.read()
            return
        replies = [self.forward(path, body) for _ in range({"block": 0, "twice": 2}.get(fate, 1))]
        if fate == "502":
            self.reply(502, b"<h1>Bad Gateway</h1>")
        elif fate not in ("lose", "block"):
            self.reply(*replies[-1], whole=fate != "cut")

    do_POST = do_DELETE = do_GET

    def forward(self, path: str, body: bytes) -> tuple[int, bytes]:
        server = http.client.HTTPConnection(urlsplit(sys.argv[1]).netloc)
        headers = {
            name: self.headers[name] for name in ("Authorization", "Content-Type") if name in self.headers
        }
        server.request(self.command, f"/{path}", body, headers)
        response = server.getresponse()
        reply = response.status, response.read()
        server.close()
        return reply

    def reply(self, status: int, body: bytes, whole: bool = True) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(body if whole else body[: len(body) // 2])

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        pass


ThreadingHTTPServer.request_queue_size = 128
with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
    print(f"http://127.0.0.1:{proxy.server_port}", flush=True)
    proxy.serve_forever()
