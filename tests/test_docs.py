import re

import feint


def test_the_python_examples_run(repository, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(feint.ATTACKS, "_entries", dict(feint.ATTACKS))
    for example in re.findall(r"```python\n(.*?)```", (repository / "docs/usage.md").read_text(), re.DOTALL):
        exec(example, {"__name__": __name__})
    printed = capsys.readouterr().out
    assert "pgd:eps=1/255" in printed
    assert "dusk:gain=0.8,rate=0.5" in printed
