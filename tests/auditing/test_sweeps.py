import pytest

import feint
from feint.auditing.sweeps import curves, swept


def test_each_attack_takes_only_the_options_that_it_has():
    assert swept(["none", "pgd:steps=2", "rotation"], [" EPS = 1/255, 2/255,", "rate=0.5"], "agents") == [
        "none",
        "pgd:steps=2,eps=1/255,rate=0.5",
        "pgd:steps=2,eps=2/255,rate=0.5",
        "rotation:rate=0.5",
    ]


@pytest.mark.parametrize(
    ("sweeps", "message"),
    [
        ("esp=1/255", "Did you mean 'eps'"),
        ("eps", "no values"),
        ([f"{key}=" + ",".join("1" * 40) for key in ("eps", "rate")], "more than 1,000"),
    ],
)
def test_a_bad_sweep_is_refused(sweeps, message):
    with pytest.raises(feint.FeintError, match=message):
        swept("pgd", sweeps, "agents")


def test_a_sweep_becomes_curves_in_the_report(tmp_path):
    sweeps = ["eps=8/255,1/255", "rate=0.5,1"]
    result = feint.audit("pong", attacks="noise", sweeps=sweeps, n=1, max_steps=20, out=tmp_path, progress=False)
    found = curves(result.summary)
    assert {option: [ladder.title for ladder in ladders] for option, ladders in found.items()} == {
        "rate": ["noise:eps=8/255 on zoo:dqn", "noise:eps=1/255 on zoo:dqn"],
        "eps": ["noise:rate=0.5 on zoo:dqn", "noise:rate=1 on zoo:dqn"],
    }
    faint, strong = (cell.metrics["ssim"].mean for cell in found["eps"][1].rungs.values())
    assert faint > strong
    assert "eps, in grey levels" in (tmp_path / "report.html").read_text()
