import json
import re
from pathlib import Path

import pytest

import feint
from feint.api.studies import SHIPPED
from feint.studies.files import LARGEST_FILE, read_study
from feint.studies.grids import expand

CLEAN = """name = "Été"
tasks = ["town"]
models = ["zoo:vocabulary"]
attacks = ["noise", "derail:steps=3"]
seeds = [0, 1]
n = 3
"""


def grid(path):
    return [part.audits for part in expand(read_study(path), False, ())]


def written(folder, text, encoding="utf-8"):
    (path := folder / "mon étude.toml").write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "  \n\n").rstrip(),
        re.sub(r"^\w+", lambda key: key[0].upper(), CLEAN, flags=re.MULTILINE),
        CLEAN.replace('tasks = ["town"]', 'task = "town"').replace("[0, 1]", "[0, 1, 0]"),
        'Format = "Feint-Study/1"\n' + CLEAN,
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_files_grid(tmp_path, saved):
    clean = grid(written(tmp_path, CLEAN))
    assert grid(written(tmp_path, saved)) == clean
    assert [audit["seed"] for audit in clean[0]] == [0, 1]


@pytest.mark.parametrize(
    ("saved", "encoding", "message"),
    [
        (CLEAN.replace("attacks", "atacks"), "utf-8", "Did you mean 'attacks'"),
        (CLEAN + "[[part]]\n[part.quick]\nmax_step_s = 1", "utf-8", r"part 1: \[quick\]: .* mean 'max_steps'"),
        (CLEAN, "utf-16", "Save it as UTF-8"),
        (CLEAN, "cp1252", "Save it as UTF-8"),
        (CLEAN + "checks = True", "utf-8", "line 7.*lower case"),
        (CLEAN + "Seed = 4", "utf-8", "sets seeds a second time"),
        (CLEAN.replace("n = 3", "n = true"), "utf-8", "valid integer"),
        (CLEAN + 'format = "feint-study/2"', "utf-8", "Upgrade feint"),
        (CLEAN + 'fail_below = "most"', "utf-8", "such as 80%"),
        ("", "utf-8", "has no tasks"),
        ("#" * (LARGEST_FILE + 1), "utf-8", "a study may have"),
        (CLEAN.replace("[0, 1]", str(list(range(50_000)))), "utf-8", "50,000 audits"),
        (CLEAN.replace("n = 3", "n = 99999999"), "utf-8", "the limit is 10,000,000"),
        (CLEAN + '[[parts]]\n[[parts]]\nname = "B"\nattacks = "derial"', "utf-8", "In 'B', on town: .*'derail'"),
        ('tasks = "pong"\nattacks = "noise"\nseeds = [0, 1]', "utf-8", "would play the same episodes"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_mistake_is_named_before_anything_runs(tmp_path, saved, encoding, message):
    with pytest.raises(feint.FeintError, match=message):
        feint.run(written(tmp_path, saved, encoding), out=tmp_path / "run", progress=False)
    assert not (tmp_path / "run").exists()


def test_a_study_gives_its_audits_results_and_gates_a_build(feint_cli, tmp_path):
    path = written(tmp_path, CLEAN + "fail_below = 0.99")
    status, out, _ = feint_cli("run", path, "--dry-run", "--json")
    size = json.loads(out)
    assert (status, size["audits"], size["cells"], size["trials"], size["seconds"] > 0) == (0, 2, 6, 18, True)
    assert not Path("runs").exists()

    status, out, err = feint_cli("run", path, "--json", "--export", "cells.csv")
    cells = json.loads(out)
    assert status == 1
    assert "FAILED town / zoo:vocabulary / derail:steps=3 / none: PDMS" in err
    alone = feint.audit("town", attacks=["noise", "derail:steps=3"], n=3, seed=1, report=False, progress=False)
    assert [cell["metrics"] for cell in cells if cell["seed"] == 1] == [cell["metrics"] for cell in alone.cells]
    assert feint.load_run("runs/mon étude").cells == cells
    assert feint.dry_run(path, progress=False).seconds == 0
    assert feint_cli("report", "runs/mon étude", "--fail-below", "0")[0] == 0
    feint.audit("town", attacks="none", n=1, out="runs/mon étude", report=False, progress=False)
    (earlier,) = feint.load_run("runs/mon étude").others()
    assert feint.load_run("runs/mon étude", earlier.split()[0]).cells == cells


def test_paths_start_at_the_study_and_parts_share_cells(tmp_path, monkeypatch, lane):
    (folder := tmp_path / "mes études").mkdir()
    feint.driving.save_scene(lane, folder / "scène une.json")
    text = """tasks = "scenes:scène une.json"
    attacks = "noise"
    max_steps = 5
    models = ["zoo:vocabulary", "mine.safetensors"]
    made_by = {"mine.safetensors" = "feint train planner town"}
    [[parts]]
    name = "One"
    published.pdms."scenes:scène une.json / zoo:vocabulary / none" = ["200 ± 50%"]
    published.pdms."scenes:scène une.json / mine.safetensors / none" = [0.5]
    [[parts]]
    attacks = ["noise", "blur"]
    """
    monkeypatch.chdir(tmp_path)
    result = feint.run(written(folder, text), out="run", progress=False)
    assert Path.cwd() == tmp_path
    assert len(list(Path("run").glob("cells/*/*.json"))) == 4
    assert re.search(r"200 ± 50% +lower\n.*not run +0.5", repr(result))
    assert "mine.safetensors is left out until `feint train planner town`" in Path("run/report.html").read_text()


@pytest.mark.parametrize("paper", SHIPPED)
@pytest.mark.parametrize("quick", [False, True])
def test_every_name_in_a_shipped_study_is_known(paper, quick):
    study = read_study(SHIPPED[paper])
    for part, audits in expand(study, quick, [part.name for part in study.parts]):
        for audit in audits:
            assert all(feint.ATTACKS.parse(text) for text in audit["attacks"] if text != "none")
        grid = {(x["task"], m, d) for x in audits for m in x["model"] for d in x.get("defences", ["none"])}
        rows = {(x["task"], x["model"], x["defence"]) for x in part.published}
        assert not rows or grid <= rows
        assert part.left_out or not rows - grid


def test_reproduce_has_every_table_and_says_what_one_lacks(feint_cli):
    status, out, _ = feint_cli("reproduce", "Derail", "--only", "tabel-1")
    assert status == 2
    parts = {part.name for part in read_study(SHIPPED["shift"]).parts}
    assert parts >= {"Figure 3", *(f"Table {number}" for number in range(1, 12))}
    status, out, err = feint_cli("reproduce", "shift", "--quick", "--only", "table 9")
    assert (status, out) == (2, "")
    assert "feint train world-model pong --from zoo" in err
