import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from trustai.errors import InputError
from trustai.store.lease import EXPIRY, Lease
from trustai.store.store import Store


def test_one_of_many_takes_a_lease(tmp_path):
    leases = [Lease(tmp_path) for _ in range(16)]
    with ThreadPoolExecutor(16) as pool:
        assert sum(pool.map(Lease.acquire, leases)) == 1
    for lease in leases:
        lease.release()
    assert not Lease(tmp_path).held()


def test_a_dead_process_loses_its_lease_at_once(tmp_path):
    code = "import pathlib, trustai.store.lease as l; print(l.Lease(pathlib.Path()).acquire()); input()"
    holder = subprocess.Popen([sys.executable, "-uc", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert holder.stdout.readline() == b"True\n"
    assert not Lease(tmp_path).acquire()
    holder.kill()
    holder.communicate()
    lease = Lease(tmp_path)
    assert lease.acquire()
    lease.release()


def test_a_lease_from_another_machine_expires_when_its_heartbeat_stops(tmp_path):
    (tmp_path / "1").write_text(json.dumps({"machine": "elsewhere", "pid": 1, "started": 0}))
    assert Lease(tmp_path).held()
    os.utime(tmp_path / "1", (time.time() - EXPIRY - 1,) * 2)
    assert not Lease(tmp_path).held()


def test_parts_keep_their_declared_types_and_ignore_half_written_files(root):
    parts, schema = (
        Store().stage("abcd").parts(0, "first"),
        pl.Schema({"id": pl.String(), "x": pl.Float64(), "error": pl.String()}),
    )
    parts.append(pl.DataFrame([{"id": "a"}], schema=schema))
    parts.append(pl.DataFrame([{"id": "b", "x": 1.5}], schema=schema))
    (parts.path / ".half.tmp").write_bytes(b"PAR1")
    assert Store().stage("abcd").parts(0, "second").read_new(schema).drop("error").rows() == [("a", None), ("b", 1.5)]


def test_a_newer_format_is_refused(root):
    root.mkdir()
    (root / "store.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="has format 2"):
        Store()
