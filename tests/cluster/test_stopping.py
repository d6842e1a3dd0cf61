"""Jobs are cancelled when their caller stops, and a lost cluster is named as the cause."""

from concurrent.futures import BrokenExecutor, Executor, Future

import pandas as pd
import pytest
from models import REPORTS_FILE, SIR, TRUTH

import epinfer as ei
from epinfer.system.cluster import in_order


class Stalled(Executor):
    """Its first job ends with an error, and no other starts. It may take only so many."""

    def __init__(self, error, room):
        self.error, self.room, self.futures = error, room, []

    def submit(self, function, *arguments):
        if len(self.futures) == self.room:
            raise self.error
        self.futures.append(future := Future())
        if len(self.futures) == 1:
            future.set_exception(self.error)
        return future


def groups(executor):
    long = pd.concat(dict.fromkeys("abcd", pd.read_csv(REPORTS_FILE)), names=["town"])
    counts = ei.read_count_groups(long.reset_index(0), "town")
    ei.fit_groups(SIR, counts, executor=executor, progress=False)


CALLS = {
    "groups": groups,
    "filters": lambda x: ei.pfilter(SIR, REPORTS_FILE, TRUTH, replicates=4, executor=x),
    "study": lambda x: ei.sbc(SIR, REPORTS_FILE, replicates=4, executor=x, progress=False),
    "in order": lambda x: list(in_order(x, abs, [(1,)] * 4)),
}


@pytest.mark.parametrize("room", [3, None], ids=["while submitting", "while waiting"])
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("error", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (BrokenExecutor, ei.InputError)]
)
def test_the_jobs_that_are_left_are_cancelled(call, room, error, raised, monkeypatch):
    monkeypatch.setattr("epinfer.engine.backends.remote.WORTH_A_TASK", 1000)
    executor = Stalled(error(), room)
    with pytest.raises(raised):
        CALLS[call](executor)
    assert len(executor.futures) >= 3
    assert all(future.cancelled() for future in executor.futures[1:])


def test_a_lost_scheduler_is_named():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 0, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(scheduler_port=0, **options) as cluster,
        distributed.Client(cluster.scheduler_address, timeout=1, set_as_default=False) as client,
    ):

        def jobs():
            yield (1,)
            cluster.close()

        for work in (jobs(), [(2,)]):  # While a job waits, and before the next is sent.
            with pytest.raises(ei.InputError, match="scheduler or its workers were lost"):
                list(in_order(client.get_executor(), abs, work))
