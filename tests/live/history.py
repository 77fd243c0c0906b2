"""Watches that keep all that they see."""
import contextlib
import http.client
import json

from control_plane import wait_for
from proxies import hang_up, in_background


class History:
    """Every version of the objects in some collections."""

    def __init__(self, plane, paths):
        self.changes, self.sockets = [], []
        for path in paths:
            # The server refuses to watch a new kind until its cache is ready.
            wait_for(lambda: self.watch(plane, path), f"a watch of {path}")

    def watch(self, plane, path):
        connection = plane.connect()
        connection.request("GET", f"{path}?watch=1&resourceVersion=0",
                           headers={"Authorization": f"Bearer {plane.token}"})
        response = connection.getresponse()
        if response.status != 200:
            return connection.close()
        self.sockets.append(connection.sock)
        in_background(self.record, connection, response)
        return True

    def record(self, connection, response):
        with contextlib.suppress(OSError, ValueError, http.client.HTTPException), \
                contextlib.closing(connection):
            for line in response:
                self.changes.append(json.loads(line))

    def in_order(self):
        """One etcd numbers the changes to all kinds."""
        return sorted(self.changes,
                      key=lambda change: int(change["object"]["metadata"]["resourceVersion"]))

    def close(self):
        hang_up(*self.sockets)
