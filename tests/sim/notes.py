"""What a scenario tells the program that runs it. The scheduler ignores all of it."""
import json

from manifests import namespace


def note(name, value):
    """tests/sim/objects.h reads this with scenario_note."""
    return namespace(name, annotations={f"test/{name}": json.dumps(value)})
