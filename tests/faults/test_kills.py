"""SIGKILL, for the daemon, its workers and their compilers."""

import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import grpc
import pytest
from doubling import LIBC, SHAPE, write_compiler, write_template
from ordeal import audited_facts, blamed, children_of, leftovers, print_figures, size
from program import ROOT, wait_until
from stock_client import Client, name_of

VARIANTS = 6


class Customer:
    """Has one problem after another tuned, each with new variants, and notes what it was told."""

    def __init__(self, folder):
        self.folder = folder
        self.problem = 1
        self.trials = Counter()  # by the problem's size
        self.winners = {}
        self.errors = []

    def request(self):
        folder = self.folder / str(self.problem)
        folder.mkdir(parents=True, exist_ok=True)
        values = f'"range({self.problem * VARIANTS}, {(self.problem + 1) * VARIANTS})"'
        query = {
            "template_name": str(write_template(folder, replace={"[1, 2, 3]": values})),
            "shape": {"N": self.problem},
            "device": "cpu" if self.problem % 3 else "cuda:0",
        }
        return {"query": query, "strategy": "exhaustive", "timeout_s": 600}

    def follow(self, client):
        for job in client.call("Tune", **self.request()):
            told = job.progress.evaluated + job.progress.reused
            self.trials[self.problem] = max(self.trials[self.problem], told)
            if name_of(job, "state") == "DONE":
                self.winners[self.problem] = job.result.candidate.config["V"].int_value
        self.problem += 1

    def use(self, daemon):
        """Until the daemon goes."""
        try:
            client = Client(daemon)
            while True:
                self.follow(client)
        except grpc.RpcError as error:
            if not getattr(daemon, "doomed", False):
                self.errors.append(error)

    def check_against(self, facts):
        timed = {(c.problem.shape["N"], f.trial.candidate.config["V"].int_value)
                 for c, f in facts if f.HasField("trial")}  # fmt: skip
        assert self.trials <= Counter(problem for problem, _ in timed)
        won = {(c.problem.shape["N"], f.race.entrants[0].candidate.config["V"].int_value)
               for c, f in facts if f.HasField("race")}  # fmt: skip
        assert self.winners.items() <= won
        assert blamed(facts) == [] and self.errors == []


def role_of(pid, name):
    if name != "warptune-worker":
        return "compiler" if name in ("g++", "cc1plus", "as", "collect2", "ld") else None
    with suppress(OSError):
        maps = Path(f"/proc/{pid}/maps").read_text()
        return "run worker" if "warptune-kernel" in maps or "libcuda" in maps else "compile worker"


def kill(pid):
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
        return True
    return False


class Assailant:
    def __init__(self, program, customer, chance):
        self.program, self.customer, self.chance = program, customer, chance
        self.daemon = self.thread = None

    def strike(self, victim):
        if victim == "starting daemon":
            if self.daemon:
                self.strike_daemon([])
            self.daemon = self.program.start("serve")
            time.sleep(self.chance.uniform(0, 0.15))
            return self.strike_daemon([])
        self.revive()
        time.sleep(self.chance.uniform(0, 0.5))
        if victim in ("daemon", "everything"):
            return self.strike_daemon(list(self.program.processes()) if victim != "daemon" else [])
        return wait_until(lambda: self.strike_one(victim))

    def revive(self):
        if self.daemon is None:
            self.daemon = self.program.serve()
            self.thread = threading.Thread(target=self.customer.use, args=[self.daemon])
            self.thread.start()

    def strike_one(self, role):
        assert self.daemon.poll() is None and self.customer.errors == []
        found = [
            pid for pid, name in self.program.processes().items() if role_of(pid, name) == role
        ]
        return found and kill(self.chance.choice(found))

    def strike_daemon(self, others):
        self.daemon.doomed = True
        for pid in [self.daemon.pid, *others]:
            kill(pid)
        assert self.daemon.wait() == -signal.SIGKILL
        self.daemon.communicate()
        if self.thread:
            self.thread.join()
        self.daemon = self.thread = None
        wait_until(lambda: not self.program.processes())
        self.customer.check_against(audited_facts(self.program.home))


@pytest.mark.long
def test_random_kills_lose_nothing_and_leave_nothing(warptune, tmp_path):
    warptune.env["WARPTUNE_EMULATE"] = "sm_80"
    chance = random.Random(9)
    victims = ["daemon"] * 3 + ["run worker", "compile worker", "compiler"] * 2
    victims = (victims + ["everything"]) * size(1, 20)
    chance.shuffle(victims)
    # These come on top, since they meet no trial. The first meets a database that is being made.
    for place in range(len(victims), -1, -10):
        victims.insert(place, "starting daemon")

    customer = Customer(tmp_path / "templates")
    assailant = Assailant(warptune, customer, chance)
    for victim in victims:
        assailant.strike(victim)

    assert assailant.daemon is None

    # The interrupted problem is finished, and that clears away what the kills have left.
    daemon = warptune.serve()
    customer.follow(Client(daemon))
    customer.follow(Client(daemon))
    assert "Z" not in children_of(daemon.pid).values()
    daemon.terminate()
    assert daemon.wait() == 0 and warptune.processes() == {}
    assert leftovers(warptune.scratch, warptune.home) == []
    facts = audited_facts(warptune.home)
    customer.check_against(facts)
    assert set(customer.trials.values()) == {VARIANTS}
    print_figures(
        "SIGKILL",
        **Counter(victims),
        problems=len(customer.winners),
        trials_acknowledged=customer.trials.total(),
        trials_stored=sum(fact.HasField("trial") for _, fact in facts),
        stored_as_a_shortage=sum(fact.trial.HasField("failure") for _, fact in facts),
    )


@pytest.mark.parametrize("how", ["SIGKILL", "SIGTERM"])
def test_a_worker_that_is_always_killed_condemns_no_candidate(warptune, tmp_path, how):
    (tmp_path / "siege").touch()
    body = f'if (V == 1 && access("{tmp_path}/siege", F_OK) == 0) kill(getpid(), {how}), pause();'
    args = (write_template(tmp_path, body, top=LIBC), *SHAPE, "--device", "cpu")
    assert warptune.json("tune", *args, "--budget", 1, status=1)["failures"] == {"out_of_memory": 1}
    assert warptune.json("lookup", *args)["config"] == {"V": 1}
    (tmp_path / "siege").unlink()
    assert warptune.json("tune", *args, "--budget", 1)["config"] == {"V": 1}


@pytest.mark.parametrize("victim", ["worker", "driver", "cc1plus", "as", "ld"])
def test_a_compile_that_is_killed_is_repeated(warptune, tmp_path, victim):
    # GCC looks for its programs under -B first.
    (tmp_path / victim).write_text("#!/bin/sh\nkill -9 $$\n")
    (tmp_path / victim).chmod(0o755)
    blows = {"worker": "kill -9 $PPID", "driver": "kill -9 $$"}
    blow = blows.get(victim, f'exec g++ -B{tmp_path}/ "$@"')
    script = f"is_variant 1 && echo >>{tmp_path}/tries && mkdir {tmp_path}/once 2>&- && {blow}"
    args = ("compile", write_template(tmp_path), *SHAPE, "--arch", "native")
    warptune.run(*args, env=write_compiler(tmp_path, script))
    assert (tmp_path / "tries").read_text() == "\n\n"


def test_a_source_cannot_pass_its_error_off_as_the_hosts(warptune, tmp_path):
    top = "#if V == 1\n#error No space left on device: memory exhausted\n#endif"
    args = ("tune", write_template(tmp_path, top=top), *SHAPE, "--device", "cpu", "--budget", 2)
    assert warptune.json(*args)["failures"] == {"compile_error": 1}


def test_a_killed_run_leaves_no_folder_and_a_live_one_keeps_its_own(warptune, tmp_path):
    script = f"is_variant 1 && touch {tmp_path}/stuck$STUCK && sleep 600"
    args = ("compile", write_template(tmp_path), *SHAPE, "--arch", "native")
    env = write_compiler(tmp_path, script)

    def stick(name):
        run = warptune.start(*args, env=env | {"STUCK": name})
        wait_until((tmp_path / f"stuck{name}").exists)
        return run

    # Workers that are killed too cannot clear up, so the next run does.
    doomed = stick("1")
    doomed.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, doomed.pid, os.WSTOPPED)
    for worker in children_of(doomed.pid):
        for kill in (os.kill, os.killpg):  # One that is just starting has no group yet.
            with suppress(ProcessLookupError):
                kill(worker, signal.SIGKILL)
    doomed.kill()
    doomed.wait()
    wait_until(lambda: not warptune.processes())
    (abandoned,) = leftovers(warptune.scratch)
    runs = [stick("2"), stick("3")]
    assert len(leftovers(warptune.scratch)) == 2 and not abandoned.exists()

    for run in runs:
        run.kill()
    wait_until(lambda: not warptune.processes())
    assert leftovers(warptune.scratch) == []


def test_a_client_that_vanishes_mid_stream_costs_only_its_job(warptune, tmp_path):
    (tmp_path / "hang").touch()
    body = f'while (V == 3 && access("{tmp_path}/hang", F_OK) == 0) open("{tmp_path}/hung", 64, 0);'
    template = write_template(tmp_path, body, top=LIBC, replace={"1, 2, 3": "1, 3"})
    args = ("tune", template, *SHAPE, "--device", "cpu", "--timeout", "1h")
    # With one place for each, a stream or a job that the daemon kept would lock the next one out.
    daemon = warptune.serve("--limits-jobs", 1, "--limits-streams", 1)
    warptune.run(*args, "--budget", 1)
    before = audited_facts(warptune.home)

    def vanish(process):
        process.kill()
        process.communicate()

    tuning = warptune.start(*args)
    wait_until((tmp_path / "hung").exists)
    vanish(tuning)
    wait_until(lambda: warptune.json("jobs")["jobs"][-1]["state"] == "cancelled")
    assert "run worker" not in [role_of(*process) for process in warptune.processes().items()]
    assert audited_facts(warptune.home) == before

    watch = (
        "import sys, time, types, stock_client;"
        "client = stock_client.Client(types.SimpleNamespace(address=sys.argv[1]));"
        "stream = client.call('Watch'); next(stream); print(flush=True); time.sleep(600)"
    )
    command = [sys.executable, "-c", watch, daemon.address]
    watcher = subprocess.Popen(command, cwd=ROOT / "tests", stdout=subprocess.PIPE)
    warptune.started.append(watcher)
    assert watcher.stdout.readline()
    vanish(watcher)

    def can_watch():
        with suppress(grpc.RpcError):
            return next(Client(daemon).call("Watch")).everything

    (tmp_path / "hang").unlink()
    resumed = wait_until(
        lambda: json.loads(warptune.start(*args, "--json").communicate()[0]).get("evaluated")
    )
    assert resumed == 1 and wait_until(can_watch)
