"""A stand-in for the pod network. Endpoints cannot be on loopback, so the API server dials pods
through a tunnel, as it does with Konnectivity, and this one leads each address to a local port."""
import select
import socket
import socketserver
import threading
from contextlib import suppress
from pathlib import Path

EGRESS_FLAG = f"--egress-selector-config-file={Path(__file__).resolve().parent / 'egress.yaml'}"


class Tunnel(socketserver.StreamRequestHandler):
    def handle(self):
        address = self.rfile.readline().split()[1].decode().partition(":")[0]
        while self.rfile.readline().strip():
            pass
        try:
            far = socket.create_connection(("127.0.0.1", self.server.ports[address]))
        except (KeyError, OSError):
            self.wfile.write(b"HTTP/1.1 503 Refused\r\nContent-Length: 0\r\n\r\n")
            return
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with far, suppress(OSError):
            while data := (source := select.select([self.request, far], [], [])[0][0]).recv(65536):
                (self.request if source is far else far).sendall(data)


class PodNetwork(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, plane):
        self.ports = {}  # By the pod's address.
        super().__init__(str(plane.folder / "pods.sock"), Tunnel)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
        Path(self.server_address).unlink()
