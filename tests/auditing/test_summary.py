import pytest

from feint.auditing.records import Cell, Manifest, Trial
from feint.auditing.store import Store
from feint.auditing.summary import summarise

SEEDS = [0, 1, 2, 3]


@pytest.fixture
def summary_of(tmp_path):
    def build(**returns):
        cells = {
            name: Cell(model="m", attack=name, defence="none", key=name, settings={"defence": None}) for name in returns
        }
        blind = [cells.pop("random"), cells.pop("constant")]
        fields = {"id": "a", "started": "", "task": "pong", "actions": [], "groups": [SEEDS], "versions": {}}
        manifest = Manifest(cells=list(cells.values()), blind=blind, options={"n": 4, "max_steps": None}, **fields)
        store = Store(tmp_path)
        store.begin(manifest)
        for name, values in returns.items():
            for seed, value in zip(SEEDS, values, strict=True):
                outcome = {"metrics": {}, "error": "NaN."} if value is None else {"metrics": {"return": value}}
                store.add(name, SEEDS, Trial(seed=seed, steps=1, seconds=1, policy=name, **outcome), None)
        return summarise(store, manifest)

    return build


def test_damage_and_failure_are_against_the_better_blind_policy(summary_of):
    summary = summary_of(none=[30] * 4, pgd=[30, 30, 20, 20], random=[0] * 4, constant=[20] * 4)
    clean, attacked = summary.cells
    assert summary.blind.policy == "constant"
    assert summary.damage(attacked) == 0.5
    assert attacked.metrics["failure"].mean == 0.5
    assert clean.metrics["return"] == (30, 30, 30)
    assert summary.notes() == []


def test_failed_trials_and_a_blind_agent_are_flagged(summary_of):
    summary = summary_of(none=[20, 21, None, 21], random=[0] * 4, constant=[20] * 4)
    assert len(summary.cells[0].trials) == 3
    failed, blind = summary.notes()
    assert "1 trials failed" in failed
    assert "divide frames by 255" in blind
