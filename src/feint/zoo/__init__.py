"""The models that ship with feint. Each file carries the command that made it, its cost and its score."""

from pathlib import Path

from feint.core.errors import unknown_name

FOLDER = Path(__file__).parent
PLANNERS = "town"
WORLD_MODEL, DIRECTOR, DETECTOR = AIDS = "world-model", "director", "detector"


def models(task: str) -> list[str]:
    return sorted(path.stem for path in (FOLDER / task).glob("*.safetensors") if path.stem not in AIDS)


def model_path(task: str, name: str) -> Path:
    if name not in models(task):
        raise unknown_name(f"{task} model", f"zoo:{name}", [f"zoo:{known}" for known in models(task)])
    return FOLDER / task / f"{name}.safetensors"


def aid_path(task: str, kind: str) -> Path:
    """A task's file of one of the kinds in `AIDS`, which serve audits and are not audited."""
    return FOLDER / task / f"{kind}.safetensors"
