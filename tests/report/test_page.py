import base64
import html
import io
import json
import re

import numpy as np
import pytest
from PIL import Image

import feint

LABEL = "<script>alert(1)</script> $x^$ _'\""


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    options = {"n": 2, "max_steps": 12, "ignore_defence": True, "progress": False}
    return feint.audit(
        "pong", {LABEL: "zoo:dqn"}, "noise:eps=4/255", "predictor", out=tmp_path_factory.mktemp("r"), **options
    )


@pytest.fixture(scope="module")
def page(result):
    return result.write_report().read_text()


def test_the_page_needs_no_other_file(page):
    assert not re.findall(r"""(?:src|href)=["'](?!#|data:)""", page)
    assert "<svg" in page


def test_a_users_label_stays_text(result, page):
    for markup in (page, result._repr_html_()):
        assert "<script>alert" not in markup
        assert LABEL in html.unescape(markup)


def test_an_attacker_who_ignores_the_defence_is_labelled(result, page):
    assert "predictor (ignored by the attacker)" in page
    assert repr(result).count("ignored by the attacker") == 1


def test_the_film_holds_the_frames_that_were_scored(page):
    sheet, actions = re.search(r"data-sheet=\"([^\"]+)\" data-actions='([^']+)'", page).groups()
    true, shown = np.hsplit(np.asarray(Image.open(io.BytesIO(base64.b64decode(sheet))), int), 2)
    assert true.shape == (12 * 84, 84)
    assert np.abs(shown - true).max() == 4
    assert len(json.loads(actions)) == 12


@pytest.mark.slow
def test_the_film_is_of_the_worst_episode_and_the_page_keeps_to_its_size(tmp_path, monkeypatch):
    monkeypatch.setattr("feint.report.page.LARGEST", 150_000)
    result = feint.audit("doom", attacks="noise:eps=60/255", n=4, group_size=2, seed=1, out=tmp_path, progress=False)
    returns = {trial.seed: trial.metrics["return"] for trial in result.summary.cells[1].trials}
    assert (worst := min(returns, key=returns.get)) != 1
    assert f"seed {worst}, return {returns[worst]:g}" in (page := (tmp_path / "report.html").read_text())
    assert len(page) < 180_000
