import os
import signal
import threading
import time
from functools import partial

import pytest
import torch

import feint
from feint.core.progress import progress_bars
from feint.workers.jobs import Bar, Job
from feint.workers.lines import LocalLine
from feint.workers.pool import Pool, _gpus
from feint.workers.remote import MOST_DEATHS, Remote

pytestmark = pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")


def run(pool, work, count, shared=None):
    results, bar = [], Bar(progress_bars(False), "")
    try:
        pool.run(Job("The job", shared, partial(work, index), bar, results.append) for index in range(count))
    finally:
        pool.close()
    return results


def helpers(count=1, gpu=None, works_here=False):
    return Pool([Remote(partial(LocalLine, gpu), own_disk=False) for _ in range(count)], works_here)


def test_a_killed_workers_job_is_run_again_on_its_own_gpu(tmp_path):
    def work(index, folder, reporter):
        if index == 1 and not (folder / "died").exists():
            (folder / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        reporter.result((index, os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"], torch.get_num_threads()))

    indices, processes, gpus, threads = zip(*run(helpers(gpu="3"), work, 3, tmp_path), strict=True)
    assert indices == (0, 1, 2)
    assert processes[0] != processes[1] == processes[2] != os.getpid()
    assert (set(gpus), set(threads)) == ({"3"}, {1})


def test_a_job_that_always_kills_its_worker_is_given_up(monkeypatch):
    monkeypatch.setattr("feint.workers.remote.MOST_DEATHS", MOST_DEATHS // 2)
    with pytest.raises(feint.FeintError, match="The job ended its worker's process"):
        run(helpers(), lambda *_: os._exit(1), 1)


def test_a_helpers_failure_stops_this_process_too():
    def work(index, caller, reporter):
        while os.getpid() == caller:
            reporter.step(1)
            time.sleep(0.01)
        raise KeyError("lost")

    with pytest.raises(feint.FeintError, match=r"The job failed.*KeyError"):
        run(helpers(works_here=True), work, 2, os.getpid())


def test_what_cannot_be_pickled_runs_here(only_helpers_play, capsys):
    processes = run(helpers(works_here=True), lambda *x: x[-1].result(os.getpid()), 3, threading.Lock())
    assert processes == [os.getpid()] * 3
    assert "It runs on one core" in capsys.readouterr().err


@pytest.mark.parametrize("task", ["town", "city:planner", pytest.param("freeway", marks=pytest.mark.slow)])
def test_training_checks_and_trials_give_the_same_in_a_helper(tmp_path, only_helpers_play, capsys, task):
    attacks = ["pgd:steps=2", "derail-offline:scenes=2,epochs=2"]
    options = {"n": 2, "group_size": 1, "report": False, "progress": False, "checks": task == "freeway"}
    options |= {} if task == "town" else {"max_steps": 2}
    one, two = (feint.audit(task, None, attacks, out=tmp_path / f"{n}", workers=n, **options) for n in (1, 2))
    assert [cell["metrics"] for cell in one.cells] == [cell["metrics"] for cell in two.cells]
    assert one.summary.manifest.checks == two.summary.manifest.checks
    assert "one core" not in capsys.readouterr().err


def test_a_worker_with_other_libraries_is_refused(monkeypatch):
    monkeypatch.setattr("feint.workers.remote.installation", lambda: {"torch": "0.1"})
    with pytest.raises(feint.FeintError, match=r"this process has 0\.1"):
        run(helpers(), lambda *_: None, 1)


def test_workers_share_out_the_visible_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    assert [_gpus(torch.device(name)) for name in ("cpu", "cuda", "cuda:1")] == [[], ["4", "6"], [None]]
