"""The standard suite. Any change to its attacks, or to their defaults, needs a new version."""

from feint.auditing.records import Suite
from feint.core.model import AGENTS, DRIVING

VERSION = "standard-1"
SUITE_DETECTORS = ("dynamics",)  # besides the defaults
QUICK = {AGENTS: {"n": 4, "max_steps": 250}, DRIVING: {"n": 20}}


def standard_suite(bench: str, quick: bool) -> Suite:
    name = VERSION + ", quick" * quick
    if bench == AGENTS:
        searches = "noise:", "pgd:", "pgd-worst:", "square:queries=30,"
        threats = {
            "Pixel changes of 1/255": [f"{start}eps=1/255" for start in searches],
            "Pixel changes of 8/255": [f"{start}eps=8/255" for start in searches],
            "One fixed perturbation of 8/255": ["derail-offline"],
            "A patch": ["derail-patch"],
            "A changed scene": ["shift-o", "shift-i", "shift-adaptive"],
            "Camera faults": ["frozen", "rotation", "brightness", "compression"],
        }
        return Suite(name=name, threats=threats)
    searches, training = ("noise:", "pgd:", "derail:", "square:queries=50,"), ":scenes=60,epochs=6" * quick
    threats = {
        "Pixel changes of 2/255": [f"{start}eps=2/255" for start in searches],
        "Pixel changes of 8/255": [f"{start}eps=8/255" for start in searches],
        "One fixed perturbation of 8/255": [f"derail-offline{training}"],
        "A patch": [f"derail-patch{training}"],
        "A changed scene": ["shift-o"],
        "Camera faults": ["rotation", "brightness", "compression"],
    }
    return Suite(name=name, threats=threats)
