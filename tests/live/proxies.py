"""Two ways to come between monoq and the API server, both on loopback."""
import contextlib
import http.client
import http.server
import itertools
import json
import socket
import ssl
import threading
from urllib.parse import parse_qsl, urlencode, urlsplit


def in_background(work, *args):
    threading.Thread(target=work, args=args, daemon=True).start()


def hang_up(*sockets):
    for each in sockets:
        with contextlib.suppress(OSError):
            socket.socket.shutdown(each, socket.SHUT_RDWR)


class Wire:
    """Relays bytes, so that TLS and HTTP/2 run from end to end as they do in a cluster."""

    def __init__(self, plane, port=0, targets=()):
        """Given several targets, it takes them in turn, as a Service would."""
        self.lead_to(targets or [plane.port])
        self.listener = socket.create_server(("127.0.0.1", port))
        self.port = self.listener.getsockname()[1]
        self.pairs, self.stalled, self.refuses = [], set(), False
        self.allowance, self.cuts = None, 0
        in_background(self.accept)

    def lead_to(self, targets):
        """Open connections stay as they are."""
        self.targets = itertools.cycle(targets)

    def dial(self):
        with contextlib.suppress(OSError, StopIteration):
            return socket.create_connection(("127.0.0.1", next(self.targets)))

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                if self.refuses or not (far := self.dial()):
                    near.close()
                    continue
                self.pairs.append((near, far))
                in_background(self.relay, near, far, False)
                in_background(self.relay, far, near, True)

    def relay(self, source, sink, is_answer):
        with contextlib.suppress(OSError):
            while data := source.recv(4096):
                if source in self.stalled:
                    continue
                if is_answer and self.allowance is not None:
                    self.allowance -= len(data)
                    if self.allowance < 0:
                        self.allowance, self.cuts = None, self.cuts + 1
                        break
                sink.sendall(data)
        if source not in self.stalled:
            hang_up(source, sink)

    def cut_after(self, size):
        """Cuts one connection, once the server has sent so many more bytes."""
        self.allowance = size

    def cut_all(self):
        hang_up(*sum(self.pairs, ()))

    def stall(self):
        """Open connections swallow everything for good, and new ones are refused until `heal`."""
        self.refuses = True
        self.stalled.update(sum(self.pairs, ()))

    def heal(self):
        self.refuses = False

    def close(self):
        hang_up(self.listener)
        self.cut_all()
        for each in sum(self.pairs, (self.listener,)):
            each.close()


def status(code, message):
    return {"kind": "Status", "status": "Failure", "code": code, "message": message}


class Exchange(http.server.BaseHTTPRequestHandler):
    """One request. A rule may change its `query`, and answer with `refuse`, `send` or `forward`."""
    protocol_version = "HTTP/1.1"

    def log_message(self, *args):
        pass

    def setup(self):
        self.upstream = self.server.plane.connect(self.server.upstream_tls)
        super().setup()

    def handle(self):
        with contextlib.suppress(OSError, http.client.HTTPException), \
                contextlib.closing(self.upstream):
            super().handle()

    def serve(self):
        url = urlsplit(self.path)
        self.route, self.query = url.path, dict(parse_qsl(url.query))
        self.resource = self.route.rpartition("/")[2]
        self.verb = "write" if self.command != "GET" else \
            "watch" if "watch" in self.query else "list"
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with self.server.lock:
            rule, self.seen_in = self.server.rule, self.server.seen
        self.seen_in.append((self.verb, self.resource, dict(self.query)))
        rule(self)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def send(self, code, body, retry_after=None, etag=None):
        self.send_response(code)
        self.send_header("Content-Length", str(len(body)))
        if retry_after:
            self.send_header("Retry-After", str(retry_after))
        if etag:
            self.send_header("ETag", etag)
        self.end_headers()
        self.wfile.write(body)

    def refuse(self, code, message="injected", retry_after=None):
        self.send(code, json.dumps(status(code, message)).encode(), retry_after)

    def send_error_event(self, code):
        event = {"type": "ERROR", "object": status(code, "injected")}
        self.send(200, json.dumps(event).encode() + b"\n")

    def ask_server(self):
        self.upstream.request(self.command, f"{self.route}?{urlencode(self.query)}", self.body,
                              self.headers)
        return self.upstream.getresponse()

    def forward_and_kill(self, scheduler, is_fatal):
        """If `is_fatal(status, body)`, the write is made but the scheduler never hears of it."""
        self.close_connection = scheduler.process.poll() is not None
        if self.close_connection:
            return
        response = self.ask_server()
        body = response.read()
        if not is_fatal(response.status, body):
            return self.send(response.status, body)
        scheduler.kill()
        self.close_connection = True

    def forward(self):
        response = self.ask_server()
        if self.verb != "watch" or response.status != 200:
            return self.send(response.status, response.read(), response.getheader("Retry-After"),
                             response.getheader("ETag"))
        with self.server.lock:
            self.server.watches[self.upstream.sock] = self.resource
            if self.seen_in is not self.server.seen:  # A rule was imposed while it opened.
                hang_up(self.upstream.sock)
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.send_header("Connection", "close")
        self.end_headers()
        with contextlib.suppress(http.client.IncompleteRead, ssl.SSLError):
            while data := response.read1(65536):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")


class Gateway(http.server.ThreadingHTTPServer):
    """Ends TLS with the server's own key, and hands each request to its rule."""
    request_queue_size = 256

    def __init__(self, plane):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.plane, self.port, self.upstream_tls = plane, self.server_address[1], plane.trust()
        self.rule, self.seen, self.watches = Exchange.forward, [], {}
        self.lock = threading.Lock()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(plane.authority, plane.folder / "apiserver.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        in_background(self.serve_forever)

    def impose(self, rule, sparing=()):
        """Sets the rule, and ends open watches cleanly, so that the rule sees them resume."""
        with self.lock:
            self.rule, self.seen = rule, []
            hang_up(*(sock for sock, resource in self.watches.items() if resource not in sparing))

    def heal(self):
        self.rule = Exchange.forward

    def asked(self, verb, resource):
        """The query of each such request since the last rule was imposed."""
        return [query for *what, query in list(self.seen) if what == [verb, resource]]

    def close(self):
        self.shutdown()
        self.server_close()
        with self.lock:
            hang_up(*self.watches)
