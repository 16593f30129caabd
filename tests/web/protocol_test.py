"""The HTTP server, through bare sockets."""

import random
import re
import socket
import unittest

import api

AUTHORIZATION = f"Authorization: Bearer {api.TOKEN}\r\n".encode()
SCRIPT_LIMIT = 16 << 20


def connect():
    return socket.create_connection(api.ADDRESS, timeout=api.HANG_SECONDS)


def exchange(*pieces):
    """All that the server says until it closes the connection."""
    with connect() as connection:
        for piece in pieces:
            connection.sendall(piece)
        return connection.makefile("rb").read()


def statuses(answer):
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d+)", answer)]


def post(path, headers, body=b""):
    return b"POST %s HTTP/1.1\r\nConnection: close\r\n%s%s\r\n%s" % (path, AUTHORIZATION, headers, body)


class ProtocolTest(unittest.TestCase):
    def test_requests_share_a_connection(self):
        answer = exchange(b"GET /healthz HTTP/1.1\r\n\r\nHEAD /readyz HTTP/1.1\r\n\r\n"
                          + post(b"/sql", b"Content-Length: 8\r\n", b"SELECT 1"))
        self.assertEqual(statuses(answer), [200, 200, 200])
        self.assertNotIn(b"ready\n", answer)
        self.assertTrue(answer.endswith(b"\r\n0\r\n\r\n"))

    def test_an_unread_body_is_never_taken_for_a_request(self):
        body = b"GET /healthz HTTP/1.1\r\n\r\n"
        request = b"POST /sql HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
        self.assertEqual(statuses(exchange(request)), [401])

    def test_a_request_may_come_byte_by_byte_and_in_chunks(self):
        request = post(b"/sql", b"Transfer-Encoding: chunked\r\n", b"3\r\nSEL\r\n6\r\nECT 42\r\n0\r\n\r\n")
        self.assertIn(b'"row":[42]', exchange(*(bytes([byte]) for byte in request)))

    def test_a_client_of_http_1_0_gets_no_chunks(self):
        answer = exchange(b"POST /sql HTTP/1.0\r\n%sContent-Length: 8\r\n\r\nSELECT 1" % AUTHORIZATION)
        self.assertTrue(answer.endswith(b'{"done":{"statements":1}}\n'))

    def test_a_script_that_breaks_off_is_not_run(self):
        with connect() as connection:
            connection.sendall(post(b"/sql", b"Content-Length: 99\r\n", b"CREATE VIEW half AS SELECT 1;"))
            connection.shutdown(socket.SHUT_WR)
            self.assertEqual(connection.makefile("rb").read(), b"")
        self.assertFalse(any("row" in line for line in api.call("POST", "/sql", "SHOW VIEWS")))

    def test_a_body_is_asked_for_only_if_it_is_wanted(self):
        expects = b"Expect: 100-continue\r\nContent-Length: %d\r\n"
        self.assertEqual(statuses(exchange(post(b"/sql", expects % 8, b"SELECT 1"))), [100, 200])
        self.assertEqual(statuses(exchange(post(b"/sql", expects % (SCRIPT_LIMIT + 1)))), [413])

    def test_limits(self):
        self.assertEqual(api.call("POST", "/sql", b"SHOW JOBS;".ljust(SCRIPT_LIMIT))[-1], {"done": {"statements": 1}})
        large = b" " * (1 << 20 | 1)
        self.assertIn("more than 1048576 bytes", api.refusal("POST", "/sessions", large, 413))
        chunked = post(b"/sessions", b"Transfer-Encoding: chunked\r\n", b"%x\r\n%s" % (1 << 30, large))
        self.assertEqual(statuses(exchange(chunked)), [413])
        self.assertEqual(statuses(exchange(b"GET /" + b"a" * 100_000)), [431])
        self.assertEqual(statuses(exchange(b"GET /healthz HTTP/1.1\r\n", *[b"a: b\r\n" * 100] * 100)), [431])
        self.assertIn("nested", api.refusal("POST", "/sessions", '{"settings":' + "[" * 500_000))

    def test_malformed_requests(self):
        for request in (b"hello\r\n\r\n", b"GET / HTTP/9.9\r\n\r\n", post(b"/sql", b"Content-Length: -1\r\n"),
                        post(b"/sql", b"Content-Length: 1\r\nContent-Length: 2\r\n", b"xx"),
                        post(b"/sql", b"Transfer-Encoding: chunked\r\n", b"zz\r\n"), post(b"/jobs/%ff/stop", b""),
                        post(b"/sessions", b"Content-Length: 2\r\n", b"[]")):
            self.assertEqual(statuses(exchange(request)), [400], request)
        self.assertEqual(api.send("GET", "/v1/nothing").status, 404)
        self.assertEqual(api.send("DELETE", "/v1/jobs/overview").headers["Allow"], "GET, PATCH")

    def test_damaged_requests_get_no_server_error(self):
        chance = random.Random(1)
        whole = post(b"/v1/sessions?a=%20", b"Transfer-Encoding: chunked\r\n", b'f\r\n{"settings":{}}\r\n0\r\n\r\n')
        for _ in range(300):
            request = bytearray(whole)
            for _ in range(chance.randint(1, 3)):
                at = chance.randrange(len(request))
                damage = chance.choices(b"\0\r\n :%/{}\xff\x16f0", k=chance.randint(0, 3))
                request[at:at + chance.randint(0, 3)] = damage
            with connect() as connection:
                connection.sendall(request)
                connection.shutdown(socket.SHUT_WR)
                self.assertLess(max(statuses(connection.makefile("rb").read()), default=0), 500, request)

    def test_endless_queries_leave_room_for_other_requests(self):
        script = api.ENDLESS + "SELECT n FROM numbers WHERE n > 3"
        responses = [api.send("POST", "/sql", script) for _ in range(128)]
        self.assertEqual({response.status for response in responses}, {200})
        self.assertIn("128 scripts", api.refusal("POST", "/sql", script, 429))
        self.assertEqual(api.call("GET", "/overview")["jobs-running"], 128)
        for response in responses:
            response.close()
        api.wait_for("the queries to end", lambda: api.call("GET", "/overview")["jobs-running"] == 0)

    def test_idle_connections_do_not_hold_others_up(self):
        for _ in range(100):
            self.addCleanup(connect().close)
        self.assertEqual(api.call("GET", "/healthz"), b"ok\n")


if __name__ == "__main__":
    unittest.main()
