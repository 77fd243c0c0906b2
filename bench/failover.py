"""From a leader's end to the standby's first Binding, in a backlog.  Usage: failover.py MONOQ"""
import os
import signal
import subprocess
import sys
import time

import workloads
from control_plane import ControlPlane, free_port, wait_for

BACKLOG = 5000


def seconds_to_resume(how: signal.Signals) -> float:
    plane = ControlPlane()
    try:
        nodes, pods = workloads.plain()
        plane.kubectl("create", "namespace", "monoq")
        plane.create(pods[:BACKLOG], at_once=8)

        def start(name: str) -> "subprocess.Popen[bytes]":
            os.symlink(os.path.abspath(sys.argv[1]), plane.folder / name)
            return plane.start(str(plane.folder / name), "run", "--leader-elect", "--kubeconfig",
                               str(plane.admin), "--listen", f"127.0.0.1:{free_port()}")

        def says(name: str, text: str) -> bool:
            return text in (plane.folder / f"{name}.log").read_text()

        def first_unbound() -> str:
            path = "/api/v1/namespaces/default/pods?limit=1&fieldSelector=spec.nodeName%3D"
            return str(plane.call("GET", path)["items"][0]["metadata"]["name"])
        leader = start("first")
        wait_for(lambda: says("first", "leading"), "a leader")
        start("second")
        wait_for(lambda: says("second", "every list is complete"), "a standby")
        plane.create(nodes[:100])
        leader.send_signal(how)
        began = time.monotonic()
        wait_for(lambda: says("second", "which is this one"), "the takeover")
        first_waiting = first_unbound()
        wait_for(lambda: first_unbound() != first_waiting, "a Binding")
        return time.monotonic() - began
    finally:
        plane.close()


for each in (signal.SIGTERM, signal.SIGKILL):
    print(f"{each.name}: binding resumes after {seconds_to_resume(each):.1f} s")
