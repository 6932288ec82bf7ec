"""A planner, loaded, checked and put behind each defence."""

from typing import Any, NamedTuple

import torch

from feint.auditing.checks import attackable, protected
from feint.auditing.driving.checks import check_planner
from feint.auditing.loading import load_planner
from feint.auditing.masking import Exposed
from feint.auditing.spec import Named
from feint.auditing.witness import Witness
from feint.core.weights import fingerprint
from feint.driving.scene import Scene
from feint.planners.drives import Pipeline


class Victim(NamedTuple):
    label: str
    identity: dict[str, Any]
    pipelines: dict[str, Pipeline]  # by defence; "" is the bare planner
    exposed: dict[str, Exposed]
    view_sizes: set[tuple[int, ...]]
    witness: Witness


def victim_of(named: Named, defences: list[Named], sample: Scene, device: torch.device, gradient: bool) -> Victim:
    planner, weights = load_planner(named.value, device)
    bare, probe, answer = check_planner(named.label, planner, sample, device)
    witness = Witness(bare.model, probe)
    gradient = gradient and bool(planner.cameras)
    exposed = {"": (bare := attackable(named.label, bare, probe) if gradient else bare)}
    for defence in defences:
        name = f"{named.label} behind {defence.label}"
        exposed[defence.label] = protected(name, defence.value, bare, None, probe, gradient)
    pipelines = {label: Pipeline(planner, x.model) for label, x in exposed.items()}
    sizes = {tuple(frame.shape[2:]) for frame in probe.observation.cameras.values()}
    return Victim(
        named.label, {"weights": weights, "answers": fingerprint({"": answer})}, pipelines, exposed, sizes, witness
    )
