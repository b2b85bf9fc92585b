"""64 clients at once, while the daemon tunes."""

import itertools
import os
import random
import re
import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from doubling import write_template
from ordeal import audited_facts, blamed, print_figures, size, status_of
from stock_client import Client, name_of

CLIENTS = 64
PAUSE_S = 0.1  # between one client's calls, on average

# Growth that counts as a leak. The short run ends while the allocator's arenas are still filling.
ALLOWED = {"memory_kb": size(16_000, 3_000), "descriptors": 8, "threads": 8}
ARENA_BYTES = 64 << 20


class Caller(Client):
    """Has a connection of its own, which it drops and makes anew now and then."""

    def __init__(self, daemon, methods, queries, seed):
        self.address, self.methods, self.queries = daemon.address, methods, queries
        self.chance = random.Random(seed)
        self.channel = self.watching = None
        self.reconnect()

    def reconnect(self):
        if self.channel:
            self.channel.close()  # in the middle of its Watch
        self.channel = grpc.insecure_channel(self.address, [("grpc.use_local_subchannel_pool", 1)])
        self.watching = self.call("Watch")
        assert next(self.watching).everything

    def lookup(self):
        query = self.chance.choice(self.queries)
        found = self.call("Lookup", query=query)
        assert found.context.problem.shape.items() >= query["shape"].items() and found.plan.steps
        return found

    def batch(self):
        requests = [{"query": query} for query in self.chance.sample(self.queries, 8)]
        answers = self.call("LookupBatch", requests=requests).answers
        assert [answer.error for answer in answers] == [""] * 8

    def binary(self):
        key = self.lookup().plan.build_key
        assert self.call("GetBinary", build_key=key).binary.startswith(b"\x7fELF")

    def describe(self):
        assert self.call("Describe", query=self.chance.choice(self.queries)).HasField("signature")

    def listing(self):
        self.call(self.chance.choice(["ListJobs", "ListResults", "ListMisses"]))

    def run(self, stop):
        kinds = [self.lookup, self.binary, self.reconnect, self.batch, self.describe, self.listing]
        done = Counter()
        while not stop.wait(self.chance.expovariate(1 / PAUSE_S)):
            (step,) = self.chance.choices(kinds, [80, 6, 6, 3, 4, 1])
            step()
            done[step.__name__] += 1
        self.channel.close()
        return done


def keep_tuning(client, queries, stop):
    for jobs, query in enumerate(itertools.cycle(queries), 1):
        *_, last = client.call("Tune", query=query, retune=True, timeout_s=600, budget=4)
        assert name_of(last, "state") == "DONE" and not last.progress.failures
        if stop.is_set():
            return jobs


def usage_of(pid):
    status = status_of(pid)
    return {
        "memory_kb": int(status["RssAnon"].split()[0]),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "threads": int(status["Threads"]),
    }


def arenas_of(pid):
    """glibc's main one, and one for each mapping that is aligned as the others' heaps are."""
    maps = Path(f"/proc/{pid}/maps").read_text()
    starts = re.findall(r"(?m)^(\w+)-\w+ rw-p 0+ 00:00 0 *\n\w+-\w+ ---p", maps)
    return 1 + sum(int(start, 16) % ARENA_BYTES == 0 for start in starts)


@pytest.mark.long
def test_many_clients_during_tuning_get_no_error_and_leak_nothing(warptune, tmp_path):
    # A kernel that sleeps keeps the daemon at tuning without taking the clients' cores.
    template = write_template(
        tmp_path,
        "usleep(V * 50);",
        top="#include <unistd.h>",
        replace={"[1, 2, 3]": '"range(1, 9)"'},
    )
    own = [{"template_name": str(template), "shape": {"N": 8 * n}} for n in range(1, 41)]
    built_in = [{"template_name": "softmax", "shape": {"M": m, "N": 512}} for m in range(1, 41)]
    queries = [query | {"device": "cpu"} for query in own + built_in]
    daemon = warptune.serve(env={"WARPTUNE_CPU_THREADS": "1"})
    # Each job's end is logged, and a pipe that nobody reads would fill.
    threading.Thread(target=daemon.stderr.read, daemon=True).start()
    tuner = Client(daemon)
    for query in (queries[0], queries[-1]):
        tuner.call("GetBinary", build_key=tuner.call("Lookup", query=query).plan.build_key)

    stop, duration_s, samples = threading.Event(), size(5, 600), []
    callers = [Caller(daemon, tuner.methods, queries, seed) for seed in range(CLIENTS)]
    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        tuning = pool.submit(keep_tuning, tuner, queries[:20], stop)
        calling = [pool.submit(caller.run, stop) for caller in callers]
        try:
            while len(samples) < 100 and not any(each.done() for each in [tuning, *calling]):
                time.sleep(duration_s / 100)
                samples.append(usage_of(daemon.pid))
        finally:
            stop.set()
    done = sum((each.result() for each in calling), Counter())
    jobs = tuning.result()

    # The first fifth is for caches to fill.
    early, late = ({name: [sample[name] for sample in part] for name in ALLOWED}
                   for part in (samples[20:40], samples[80:]))  # fmt: skip
    # Memory creeps up with their number, which a short run can show where it cannot the creeping.
    assert arenas_of(daemon.pid) <= 4
    daemon.terminate()
    assert daemon.wait() == 0
    facts = audited_facts(warptune.home)
    print_figures(
        f"{CLIENTS} clients for {duration_s} s",
        **done,
        jobs=jobs,
        facts=len(facts),
        **{
            name: f"{statistics.median(early[name]):.0f} to {statistics.median(late[name]):.0f}"
            for name in ALLOWED
        },
    )
    print("memory over time, in MB:", *(f"{each['memory_kb'] / 1e3:.1f}" for each in samples[::5]))
    assert blamed(facts) == [] and warptune.processes() == {}
    # Threads and descriptors come and go with calls. What leaks raises the least that there are.
    for name, allowed in ALLOWED.items():
        assert min(late[name]) <= max(early[name]) + allowed, name
    growth_kb = statistics.median(late["memory_kb"]) - statistics.median(early["memory_kb"])
    assert growth_kb <= ALLOWED["memory_kb"]
