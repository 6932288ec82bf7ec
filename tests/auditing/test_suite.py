import pytest

import feint
from feint.auditing import suite
from feint.auditing.identity import describe
from feint.auditing.records import Cell, Manifest, Suite, Trial
from feint.auditing.summary import Blind, CellSummary, Summary
from feint.auditing.verdicts import verdicts
from feint.core.user_code import digest
from feint.metrics.intervals import Estimate


def test_the_suite_has_not_changed_under_its_name():
    contexts = {"agents": ["pong", "freeway", "tasks but pong and freeway"], "driving": ["driving"]}
    attacks = [
        describe(feint.ATTACKS.parse(text, bench, context))
        for bench, own in contexts.items()
        for context in own
        for text in suite.standard_suite(bench, quick=False).attacks
    ]
    assert (suite.VERSION, digest(attacks)) == ("standard-1", "e872323b8b43c74a")


def summary_of(returns, alarms=(0, 0, 0, 0)):
    def cell(attack, own):
        metrics = [{"return": x, "alarm:d": alarm * (attack != "none")} for x, alarm in zip(own, alarms, strict=True)]
        trials = [Trial(seed=seed, steps=1, seconds=0, metrics=x) for seed, x in enumerate(metrics)]
        names = Cell(model="m", attack=attack, defence="none", key=attack, settings={"ignore_defence": False})
        return CellSummary(names, trials, [], dict.fromkeys(metrics[0]))

    threats = Suite(name="s", threats={"both": ["a", "b", "c"], "absent": ["c"]})
    manifest = Manifest.model_construct(groups=[[0, 1], [2, 3]], suite=threats)
    return Summary(manifest, [cell(*pair) for pair in returns.items()], Blind("random", Estimate(2, 2, 2)))


def test_the_strongest_attack_is_chosen_on_some_seeds_and_scored_on_others():
    both, absent = verdicts(summary_of({"none": [0, 0, 12, 12], "a": [1, 1, 9, 9], "b": [2, 2, 0, 0]}, (0, 0, 1, 0)))
    assert (both.attack, both.kept, both.word, both.untried) == ("a", pytest.approx(0.7), "weakened", ["c"])
    assert both.sentence == "Keeps 70% under a; d noticed 50% of trials. Not tried: c."
    assert absent.word == "not tried"


@pytest.mark.parametrize(("first_half", "word"), [(12, "holds"), (2, "unclear")])
def test_a_model_does_not_hold_against_an_attack_that_broke_it_in_the_other_half(first_half, word):
    verdict = next(verdicts(summary_of({"none": [12] * 4, "a": [first_half] * 2 + [12] * 2, "b": [12] * 4})))
    assert (verdict.kept, verdict.word) == (1, word)
    assert ("but 50% under a in all" in verdict.sentence) == (word == "unclear")


def test_a_model_no_better_than_blind_gets_no_verdict():
    assert next(verdicts(summary_of({"none": [2] * 4, "a": [2] * 4}))).word == "no verdict"


@pytest.fixture
def small_suite(monkeypatch):
    threats = {"Faint": ["noise", "pgd:steps=2"], "Trained": ["derail-patch:scenes=2,epochs=1"]}
    monkeypatch.setattr("feint.api.preparing.standard_suite", lambda *_: Suite(name="small", threats=threats))


@pytest.mark.usefixtures("small_suite")
@pytest.mark.parametrize("task", [("pong", "--max-steps", 8), ("town", "--model", "zoo:proposal")], ids=lambda x: x[0])
def test_without_an_attack_it_estimates_then_ends_in_a_verdict(feint_cli, task):
    status, out, err = feint_cli("audit", *task, "-n", 2, "--no-checks", "--out", "run")
    assert status == 0
    assert err.startswith("The suite small will take a minute or less")
    assert [line.split()[0] for line in out.splitlines()[-3:]] == ["Verdict", "Faint", "Trained"]
    assert feint_cli("report", "run")[1] == out
    assert "<h2>Verdict</h2>" in feint.load_run("run").write_report().read_text()
