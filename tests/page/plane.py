"""Runs a control plane with the chart for installed.js, until its input ends."""
import base64
import sys

from control_plane import ControlPlane
from live import install_chart

plane = ControlPlane()
try:
    install_chart(plane, "--set=admission.enabled=false,admissionPolicy.enabled=false")
    plane.kubeconfig("monoq", {"token": plane.monoq_token})
    secret = plane.call("GET", "/api/v1/namespaces/monoq/secrets/monoq-tls")
    for name, text in secret["data"].items():
        (plane.folder / name).write_bytes(base64.b64decode(text))
    print(plane.folder, flush=True)
    sys.stdin.read()
finally:
    plane.close()
