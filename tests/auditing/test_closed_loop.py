import pytest

import feint


def audit(out, model, attacks="none", task="city", **options):
    return feint.audit(task, model, attacks, out=out, **{"n": 1, "seed": 11, "progress": False} | options)


def test_a_planner_takes_the_bends_and_stops_for_people_until_it_is_attacked(tmp_path):
    clean, attacked = (cell["metrics"] for cell in audit(tmp_path, "zoo:proposal", "derail:steps=4").cells)
    assert clean["return"]["mean"] > 9
    assert attacked["collision"]["mean"] + attacked["off_road"]["mean"] == 1
    assert "metres ahead" in (tmp_path / "report.html").read_text()


def test_a_plain_module_can_be_named_a_planner(tmp_path, repository):
    model = f"{repository}/examples/my_planner.py:load"
    assert audit(tmp_path, model, task="city:planner", max_steps=3, report=False).cells[0]["steps"] == 3


@pytest.mark.parametrize(
    ("model", "attack", "message"),
    [(["zoo:dqn", "zoo:proposal"], "none", "one kind at a time"), ("zoo:proposal", "derail-patch", "move with it")],
)
def test_what_makes_no_sense_is_refused(tmp_path, model, attack, message):
    with pytest.raises(feint.FeintError, match=message):
        audit(tmp_path, model, attack)
