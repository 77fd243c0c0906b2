"""The CPU that monoq takes at rest, with 50,000 pods that fit no node.  Usage: idle.py MONOQ"""
import sys
import time
from pathlib import Path

import workloads
from control_plane import ControlPlane, wait_for
from race import count_events, peak_mib, percent_of_a_core, start

NODES, PODS, SECONDS = 2000, 50000, 60


def main() -> None:
    plane = ControlPlane()
    try:
        nodes, _ = workloads.plain(NODES, 0)
        pods = [workloads.pod(f"pod-{i}", f"app-{i // 100}", {"cpu": str(33 + i % 50)})
                for i in range(PODS)]
        plane.create(nodes + pods, 16)
        process = start(plane, str(Path(sys.argv[1]).resolve()))

        def all_were_told() -> bool:
            time.sleep(5)
            return count_events(plane) >= PODS
        wait_for(all_were_told, "every pod's reason", 1800)
        print(f"idle: {percent_of_a_core(process, SECONDS)} % of a core over "
              f"{SECONDS} s, {peak_mib(process):.0f} MiB")
    finally:
        plane.close()


if __name__ == "__main__":
    main()
