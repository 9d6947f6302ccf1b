import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from kgx.database.lease import Lease, LeaseLostError, lease


def test_one_of_many_rivals_holds_a_lease_at_a_time(db):
    inside, seen = [], []

    def hold(number):
        with lease(db, "job"):
            inside.append(number)
            time.sleep(0.05)
            seen.append(len(inside))
            inside.remove(number)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(hold, range(6)))
    assert seen == [1] * 6
    assert not db.fetch("MATCH (n) RETURN n")


def test_a_stalled_holder_loses_its_lease_and_can_write_no_more(db):
    stalled = Lease(db, "job", seconds=0.2)
    stalled.acquire()
    with lease(db, "job") as held:
        with pytest.raises(LeaseLostError):
            stalled.write(lambda tx: tx.run("CREATE (:Late)").consume())
        stalled.release()
        held.write(lambda tx: tx.run("CREATE (:Timely)").consume())
    assert db.fetch("MATCH (n) RETURN collect(labels(n))")[0][0] == [["Timely"]]


def test_the_transactions_of_one_holder_do_not_wait_for_each_other(db):
    together = threading.Barrier(3, timeout=60)
    with lease(db, "job") as held, lease(db, "other job"), ThreadPoolExecutor(3) as pool:
        assert sorted(pool.map(lambda _: held.write(lambda tx: together.wait()), range(3))) == [0, 1, 2]


def test_a_batch_whose_commit_went_unheard_is_not_written_twice(db, monkeypatch):
    transact = db.transact
    with lease(db, "job") as held:
        monkeypatch.setattr(db, "transact", lambda work, **options: [transact(work), transact(work)][1])
        answer = held.write(lambda tx: tx.run("CREATE (n:Once) RETURN id(n)").value())
        monkeypatch.undo()
    assert answer == db.fetch("MATCH (n:Once) RETURN collect(id(n))")[0][0]
