#!/usr/bin/env python3
"""A stand-in for a help desk's API, on loopback: service.py [PORT [TICKETS]]. Its token is "demo"."""

import itertools
import json
import sys
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

PORT = int(sys.argv[1]) if len(sys.argv) > 1 else 8642
TICKETS = int(sys.argv[2]) if len(sys.argv) > 2 else 1000
QUEUES = ("billing", "shipping", "shipping", "returns")
REQUESTS = itertools.count(1)


def ticket(number: int) -> dict[str, object]:
    opened_at = datetime.fromtimestamp(1_700_000_000 + 60 * number, timezone.utc)
    return {"id": number, "queue": QUEUES[number % len(QUEUES)], "opened_at": opened_at.isoformat(), "subject": "Help"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.headers["Authorization"] != "Bearer demo":
            return self.send_error(401)
        if next(REQUESTS) % 8 == 0:
            self.send_response(429)
            self.send_header("Retry-After", "1")
            return self.end_headers()
        query = dict(parse_qsl(urlsplit(self.path).query))
        first = int(query.get("page", "0"), 16)
        end = min(first + int(query.get("size", "100")), TICKETS)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"tickets": [ticket(number) for number in range(first, end)],
                                     "next_page": f"{end:x}" if end < TICKETS else None}).encode())


server = HTTPServer(("127.0.0.1", PORT), Handler)
print("ready", flush=True)
server.serve_forever()
