"""What a client sends again, counted by a stand-in for a daemon that is always unavailable."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

TUNE = "tune", "gemm", "--shape", "8,8,8"
QUEUED_JOB = b"\x10\x01"


class Failing(grpc.GenericRpcHandler):
    def __init__(self, messages):
        self.messages, self.calls = messages, Counter()

    def service(self, details):
        self.calls[details.method.split("/")[-1]] += 1
        return grpc.unary_stream_rpc_method_handler(self.answer)

    def answer(self, request, context):
        yield from self.messages
        context.abort(grpc.StatusCode.UNAVAILABLE, "not now")


@pytest.mark.parametrize(
    ("command", "messages", "calls"),
    [
        (["jobs"], [], {"ListJobs": 2}),
        (["jobs", "--cancel", 1], [], {"CancelJob": 1}),
        (TUNE, [], {"Tune": 2}),
        (TUNE, [QUEUED_JOB], {"Tune": 1}),
    ],
)
def test_only_what_is_safe_is_sent_again(warptune, tmp_path_factory, command, messages, calls):
    address, daemon = f"unix:{tmp_path_factory.mktemp('run')}/socket", Failing(messages)
    server = grpc.server(ThreadPoolExecutor(2), [daemon])
    server.add_insecure_port(address)
    server.start()
    try:
        error = warptune.run(*command, "--address", address, status=1).stderr
    finally:
        server.stop(None)
    assert f"the daemon at {address}: not now" in error
    assert daemon.calls == calls
