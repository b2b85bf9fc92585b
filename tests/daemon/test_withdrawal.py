"""A call that lasts ends when its caller loses the role that it began with."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from doubling import LIBC, write_template
from guarded import Daemon
from program import wait_until


def status_at_end(client, method, fields):
    try:
        reply = client.call(method, **fields)
        if method in ("Watch", "Tune"):
            list(reply)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


@pytest.mark.parametrize(
    ("demoted", "status"), [(False, "UNAUTHENTICATED"), (True, "PERMISSION_DENIED")]
)
def test_open_calls_end_with_their_token(warptune, secrets, tmp_path, demoted, status):
    flags = *secrets.tls_flags(), *secrets.token_flags(), "--metrics=0"
    daemon = Daemon(warptune, *flags, secrets=secrets)
    template = str(write_template(tmp_path, "pause();", top=LIBC))

    def query(size):
        return {"template_name": template, "dimensions": [size], "device": "cpu"}

    def job_states():
        return [job["state"] for job in warptune.json("jobs")["jobs"]]

    calls = {
        "Watch": {},
        "Lookup": {"query": query(2), "wait": True},
        "LookupBatch": {"requests": [{"query": query(n), "wait": True} for n in (3, 4)]},
    }
    admin, bystander = daemon.with_role("admin"), daemon.with_role("tune").call("Watch")
    with ThreadPoolExecutor(4) as pool:
        # The others' jobs wait behind this one, which never ends.
        tuning = {"query": query(1), "timeout_s": 600}
        ends = [pool.submit(status_at_end, admin, "Tune", tuning)]
        wait_until(job_states)
        ends += [pool.submit(status_at_end, admin, *call) for call in calls.items()]
        wait_until(lambda: len(job_states()) == 3 and daemon.metrics()["streams"] == 2)
        if demoted:
            (secrets / "read.token").write_text(secrets.token("admin"))
        (secrets / "empty").touch()
        (secrets / "empty").replace(secrets / "admin.token")
        try:
            assert [end.result(timeout=20) for end in ends] == [status] * 4
            wait_until(lambda: job_states() == ["cancelled"] * 3)
            assert daemon.metrics()["streams"] == 1 and bystander.is_active()
        finally:
            admin.channel.close()
