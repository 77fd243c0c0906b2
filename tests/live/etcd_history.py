"""Every change that the API server stores, read from etcd.

A watch through the API server has gaps once that restarts. This one goes on from the revision that
it last saw, and fails if it ever misses one.
"""
import base64
import http.client
import json
import threading
import time
from contextlib import closing, suppress

from control_plane import wait_for
from proxies import hang_up

SERVER_FLAGS = "--storage-media-type=application/json", "--etcd-compaction-interval=0"
EVERY_KEY = {"key": "AA==", "range_end": "AA=="}


class EtcdHistory(threading.Thread):
    def __init__(self, plane, resources, path):
        """Writes the changes of these `resources`, as etcd's keys name them, to `path`."""
        super().__init__(daemon=True)
        self.plane, self.resources, self.path = plane, resources, path
        self.began, self.revision, self.is_closed = time.monotonic(), 1, False
        self.objects = {}  # As they are now, by kind and name; but no Events.
        self.by_key, self.socket = {}, None
        self.start()

    def now(self):
        return time.monotonic() - self.began

    def record(self, event, log):
        entry, is_deleted = event["kv"], event.get("type") == "DELETE"
        revision = int(entry["mod_revision"])
        assert revision - self.revision in (0, 1), f"revision {self.revision + 1} is missing"
        key = base64.b64decode(entry["key"]).decode()
        if key.startswith(tuple(f"/registry/{each}/" for each in self.resources)):
            thing = self.by_key.pop(key) if is_deleted else json.loads(
                base64.b64decode(entry["value"]))
            thing["metadata"].pop("managedFields", None)
            thing["metadata"]["resourceVersion"] = str(revision)
            if is_deleted:
                self.objects.pop((thing["kind"], thing["metadata"]["name"]), None)
            else:
                self.by_key[key] = thing
                if thing["kind"] != "Event":
                    self.objects[thing["kind"], thing["metadata"]["name"]] = thing
            print(json.dumps({"at": round(self.now(), 3), "deleted": is_deleted, "object": thing}),
                  file=log, flush=True)
        self.revision = revision

    def watch(self, log):
        with closing(http.client.HTTPConnection("127.0.0.1", self.plane.etcd_port)) as etcd:
            etcd.request("POST", "/v3/watch", json.dumps(
                {"create_request": {**EVERY_KEY, "start_revision": self.revision + 1}}))
            self.socket = etcd.sock
            for line in etcd.getresponse():
                # Only the last line of a connection that was cut is not whole.
                answer = json.loads(line) if line.endswith(b"\n") else {}
                for event in answer.get("result", {}).get("events", []):
                    self.record(event, log)

    def run(self):
        with open(self.path, "w") as log:
            while not self.is_closed:
                with suppress(OSError, http.client.HTTPException):
                    self.watch(log)
                time.sleep(0.1)

    def catch_up(self):
        newest = int(self.plane.etcd_call("range", key="none")["header"]["revision"])
        wait_for(lambda: self.revision >= newest, "the history to be whole")

    def compact(self):
        """Has etcd forget all that is recorded here."""
        self.catch_up()
        with closing(http.client.HTTPConnection("127.0.0.1", self.plane.etcd_port)) as etcd:
            etcd.request("POST", "/v3/kv/compaction", json.dumps({"revision": self.revision}))
            assert etcd.getresponse().status == 200

    def changes(self):
        with open(self.path) as log:
            yield from map(json.loads, log)

    def close(self):
        self.is_closed = True
        hang_up(*filter(None, [self.socket]))
        self.join()
