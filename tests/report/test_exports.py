import csv
import json
import re
import shlex

import pyarrow.parquet
import pytest

import feint

NAMES = "=1+1", "<script>a|b</script> \\input{x} 5% _[1]\nz"


def audit(folder, models="zoo:vocabulary", **options):
    return feint.audit("town", models, "derail:steps=5", out=folder, report=False, progress=False, **{"n": 8} | options)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return audit(tmp_path_factory.mktemp("run"), dict.fromkeys(NAMES, "zoo:vocabulary"))


def test_csv_and_parquet_hold_the_figures_and_no_formula(result, tmp_path):
    with result.export(tmp_path / "new/cells.CSV").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["model"] for row in rows[::2]] == ["'=1+1", NAMES[1]]
    assert float(rows[1]["pdms_low"]) == result.cells[1]["metrics"]["pdms"]["low"]
    trials = pyarrow.parquet.read_table(result.export(tmp_path / "trials.parquet", trials=True)).to_pandas()
    assert (len(trials), tuple(trials.model.unique())) == (32, NAMES)
    assert trials[trials.attack != "none"].pdms.mean() == pytest.approx(float(rows[1]["pdms"]))


def test_names_stay_text_in_markdown_and_latex(result, tmp_path):
    markdown, latex = (result.export(tmp_path / name).read_text() for name in ("a.md", "a.tex"))
    assert r"| \<script\>a\|b\</script\> \\input{x} 5% \_\[1\] z |" in markdown
    assert len({len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines()}) == 1
    assert r"\textless{}script\textgreater{}a\textbar{}b" in latex
    assert r"\textbackslash{}input\{x\} 5\% \_{[}1{]} z &" in latex


def test_a_wrong_suffix_or_gate_is_refused_before_the_run(feint_cli, tmp_path):
    assert "End its name in .csv" in feint_cli("audit", "pong", "--export", "a.xlsx")[2]
    assert "such as 80%" in feint_cli("audit", "pong", "--fail-below", "nan")[2]
    assert not list(tmp_path.iterdir())


def test_the_gate_takes_a_score_or_a_share_and_fails_what_is_unfinished(tmp_path):
    result = audit(tmp_path)
    clean, attacked = (cell["metrics"]["pdms"]["mean"] for cell in result.cells)
    kept = 100 * (attacked - (blind := result.summary.blind.score.mean)) / (clean - blind)
    gates = None, attacked, attacked + 0.01, clean + 0.01, f"{kept - 1}%", f"{kept + 1} %"
    assert [len(result.failures(gate)) for gate in gates] == [0, 0, 1, 2, 0, 1]
    next(tmp_path.glob(f"cells/{result.summary.manifest.cells[1].key}/*.json")).unlink()
    assert "only 7 of 8 trials" in feint.load_run(tmp_path).failures(0)[0]


def test_the_recorded_command_gives_the_same_audit(feint_cli, tmp_path):
    first = audit(tmp_path, n=2, seed=4, defences=["none", "jpeg"], sweeps="eps=2/255", checks=False, group_size=1)
    status, out, _ = feint_cli(*shlex.split(first.summary.manifest.command)[1:], "--out", tmp_path, "--json")
    assert (status, json.loads(out)) == (0, first.cells)


def test_runs_are_compared_trial_by_trial_where_they_can_be(feint_cli, tmp_path, result):
    first, blind = audit(tmp_path / "a", n=30), audit(tmp_path / "b", "zoo:blind", n=30)
    clean, attacked = feint.compare(first, tmp_path / "b").differences
    assert clean.paired
    assert clean.change.mean == pytest.approx(
        blind.summary.blind.score.mean - first.cells[0]["metrics"]["pdms"]["mean"]
    )
    assert attacked.word == "higher"
    assert {difference.change for difference in feint.compare(first, first).differences} == {(0, 0, 0)}
    assert "independent samples" in repr(feint.compare(first, audit(tmp_path / "c", seed=1)))
    with pytest.raises(feint.FeintError, match="no cell in common"):
        feint.compare(first, result)
    assert "zoo:vocabulary to zoo:blind" in feint_cli("compare", "a", "b")[1]
    assert "clearly higher in 1" in (tmp_path / "b/comparison.html").read_text()
