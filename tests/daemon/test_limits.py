"""Past a limit, a call is refused at once, and the daemon goes on."""

import resource
import socket
import time
from contextlib import ExitStack

import grpc
import pytest
from doubling import LIBC, write_template
from guarded import Daemon
from program import wait_until

REFUSED = "RESOURCE_EXHAUSTED"


@pytest.fixture
def start(warptune, secrets):
    flags = *secrets.tls_flags(), *secrets.token_flags()
    return lambda *limits: Daemon(warptune, *flags, *limits, secrets=secrets)


@pytest.fixture
def gated(tmp_path):
    """A query whose kernel waits for the file "gate"."""
    body = f'while (access("{tmp_path}/gate", F_OK) != 0) usleep(1000);'
    template = write_template(tmp_path, body, top=LIBC)
    return {"template_name": str(template), "dimensions": [64], "device": "cpu"}


def test_message_size(start):
    client = start("--limits-message-mb=1").with_role("read")
    assert client.status("ListResults", template_name="x" * 1_100_000) == REFUSED
    assert client.status("ListResults", template_name="x" * 1_000_000) == "OK"


def test_streams_are_counted_for_each_listener(start):
    daemon = start("--limits-streams=2")
    client = daemon.with_role("read")
    streams = [client.call("Watch") for _ in range(2)]
    assert all(next(stream).everything for stream in streams)
    assert client.status("Watch") == REFUSED and "limit of 2 streams" in client.details
    assert client.status("ListJobs") == daemon.owner.status("Watch") == "OK"
    streams[0].cancel()
    wait_until(lambda: client.status("Watch") == "OK")


def test_connections_are_counted_for_each_listener(start, tmp_path_factory):
    shared = tmp_path_factory.mktemp("run") / "shared.sock"
    daemon = start("--limits-connections=2", f"--shared-socket={shared}")

    def on_shared_socket():
        own_connection = [("grpc.use_local_subchannel_pool", 1)]
        return daemon.client(grpc.insecure_channel(f"unix:{shared}", own_connection))

    def fill(connect):
        first, second = connect(), connect()
        assert first.status("ListJobs") == second.status("ListJobs") == "OK"
        assert connect().status("ListJobs") == "UNAVAILABLE"
        assert first.status("ListJobs") == daemon.owner.status("ListJobs") == "OK"
        first.channel.close()
        wait_until(lambda: connect().status("ListJobs") == "OK")

    fill(lambda: daemon.with_role("read"))
    fill(on_shared_socket)
    daemon.await_log("connection refused.*limit of 2 connections")


def test_connections_leave_descriptors_for_the_daemon_and_its_owner(start, warptune):
    daemon = start()
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (128, 128))
    host, port = daemon.tcp.split(":")
    with ExitStack() as stack:
        crowd = [stack.enter_context(socket.create_connection((host, port), 5)) for _ in range(150)]
        assert crowd[-1].recv(1) == b""
        assert warptune.json("lookup", "gemm", "--shape=8,8,8")["match"] == "default"
    daemon.await_log("connection refused.*128 open files")
    wait_until(lambda: daemon.with_role("read").status("ListJobs") == "OK")


def test_jobs_include_lookups_that_wait(start, gated, tmp_path):
    client = start("--limits-jobs=1").with_role("admin")
    running = client.call("Tune", query=gated, budget=1, timeout_s=600)
    next(running)
    assert client.status("Tune", query=gated, budget=2) == REFUSED
    assert client.status("Lookup", query=gated, wait=True) == REFUSED
    assert client.status("Lookup", query=gated) == "OK"
    (tmp_path / "gate").touch()
    assert list(running)[-1].result.timing.median_us > 0
    assert client.status("Lookup", query=gated, wait=True) == "OK"


def test_threads(start):
    daemon = start("--limits-threads=8", "--limits-jobs=0", "--limits-streams=0")
    client = daemon.with_role("read")
    # A call whose request never ends keeps a thread waiting in reflection.
    reflect = client.channel.stream_stream(
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    )
    released = []

    def requests():
        wait_until(lambda: released)
        yield b""

    calls = [reflect(requests(), metadata=client.metadata) for _ in range(12)]
    wait_until(lambda: client.status("ListJobs") == REFUSED)
    assert daemon.owner.status("ListJobs") == "OK"
    released.append(True)
    wait_until(lambda: all(call.cancel() or call.done() for call in calls))
    wait_until(lambda: client.status("ListJobs") == "OK")


def test_rate_is_for_each_caller(start):
    daemon = start("--limits-calls-per-s=3")
    client, statuses, began = daemon.with_role("read"), [], time.monotonic()
    while statuses.count(REFUSED) < 10:
        statuses.append(client.status("ListJobs"))
        assert statuses.count("OK") <= 3 + 3 * (time.monotonic() - began)
    assert statuses[:3] == ["OK"] * 3 and "3 calls a second" in client.details
    assert daemon.with_role("tune").status("ListJobs") == "OK"
    assert {daemon.owner.status("ListJobs") for _ in range(20)} == {"OK"}
    wait_until(lambda: client.status("ListJobs") == "OK")


def test_it_exits_only_when_idle(warptune, gated, tmp_path):
    assert warptune.run("serve", "--exit-when-idle=50ms").stderr.endswith('reason="idle"\n')
    assert not (warptune.home / "warptune.sock").exists()

    # A miss that an earlier run left starts a job with no caller.
    warptune.run("lookup", gated["template_name"], "--shape=64", "--device=cpu")
    daemon = Daemon(warptune, "--exit-when-idle=2s", "--misses=always")
    stream = daemon.owner.call("Watch")
    for _ in range(4):  # Heartbeats come a second apart.
        next(stream)
    (tmp_path / "gate").touch()
    stream.cancel()
    assert daemon.process.wait(timeout=120) == 0
    assert len(warptune.json("results")["results"]) == 1
