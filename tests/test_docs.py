import re

import pytest

import feint

PRINTED = {
    "usage": ["pgd:eps=1/255"],
    "your-own": ["grey levels: 2", "dusk:gain=0.8,rate=0.5"],
    "scenes": ["town-3-00001"],
    "scoring": ["[1. 0.]"],
    "planners": ["derail:steps=5"],
}


@pytest.mark.parametrize("page", PRINTED)
def test_the_python_examples_run(page, repository, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(feint.ATTACKS, "_entries", dict(feint.ATTACKS))
    for example in re.findall(r"```python\n(.*?)```", (repository / f"docs/{page}.md").read_text(), re.DOTALL):
        exec(example, {"__name__": __name__})
    printed = capsys.readouterr().out
    assert all(text in printed for text in PRINTED[page])
