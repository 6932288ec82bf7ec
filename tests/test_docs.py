import inspect
import re

import pytest

import feint

PRINTED = {
    "usage": ["pgd:eps=1/255"],
    "your-own": ["grey levels: 2", "dusk:gain=0.8,rate=0.5"],
    "scenes": ["town-3-00001"],
    "scoring": ["[1. 0.]"],
    "studies": ["The study is valid", "derail:steps=5"],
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


def test_the_reference_has_every_public_name_with_its_arguments(repository):
    page = (repository / "docs/api.md").read_text()
    for module in (feint, feint.driving):
        for name in module.__all__:
            assert re.search(rf"`{name}[`(]", page), name
            if inspect.isfunction(function := getattr(module, name)):
                listed = re.search(rf"`{name}\((.*?)\)`", page)[1]
                assert re.findall(r"\w+", listed) == list(inspect.signature(function).parameters)


def test_links_lead_somewhere(repository):
    for page in (repository / "README.md", *repository.glob("docs/*.md")):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings], (
                page.name,
                anchor,
            )
