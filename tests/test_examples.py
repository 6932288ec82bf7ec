import json
import re
import runpy
import shlex

import pytest

import feint
from feint.studies.files import read_study
from feint.studies.grids import expand


@pytest.mark.parametrize(
    ("example", "size"), [("agent", "--max-steps=5 --attack=pgd"), ("env", "--max-steps=5"), ("planner", "-n1")]
)
def test_each_examples_command_runs(example, size, repository, feint_cli):
    command = re.search(r"`feint (.*?)`", (repository / f"examples/my_{example}.py").read_text())[1]
    arguments = [word.replace("examples/", f"{repository}/examples/") for word in shlex.split(command)]
    status, out, _ = feint_cli(*arguments, "-n1", *size.split(), "--json", "--no-report")
    assert status == 0
    assert all(cell["n"] == 1 for cell in json.loads(out))


def test_the_attack_example_runs(repository, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for registry in (feint.ATTACKS, feint.DEFENCES):
        monkeypatch.setattr(registry, "_entries", dict(registry))
    runpy.run_path(repository / "examples/my_attack.py", run_name="__main__")
    assert re.search(r"dusk:gain=0.8 +exposure", capsys.readouterr().out)


def test_the_study_example_is_valid(repository):
    parts = expand(read_study(repository / "examples/study.toml"), True, ())
    assert [(x["task"], x["n"]) for part in parts for x in part.audits] == [("freeway", 2), ("town", 10), ("town", 10)]
