"""Tuning, lookups and snapshots from Python, and its life as a process."""

import shutil
import signal

import numpy as np
import pytest
from doubling import LIBC, write_template
from guarded import Daemon, Secrets
from program import ROOT, Program, wait_until

import warptune

SCALE = ROOT / "examples/scale"

PRELUDE = f"""
import os, threading, numpy as np, warptune
x = np.arange(4096, dtype=np.float32)
def scaled(size): return warptune.kernel({str(SCALE)!r})(x[:size], 2).tolist() == list(2 * x[:size])
"""


def own_template(folder, *body, **parts):
    """Under a name of its own, so that no other test's results are its siblings."""
    return write_template(folder, *body, replace={'"double"': f'"{folder.name}"'}, **parts)


def test_a_call_gets_what_was_tuned(tmp_path):
    template = own_template(tmp_path)
    double, x = warptune.kernel(template), np.arange(64, dtype=np.float32)
    assert double.prepare(x).match == warptune.lookup(template, {"N": 64}).match == "default"

    tuned = warptune.tune(template, {"N": 64}, dtype=np.float32, device="cpu", budget=2)
    assert (tuned.kernel, tuned.evaluated, tuned.failures) == ("only", 2, {})
    assert tuned.time_us > 0
    for choice in (double.prepare(x), warptune.lookup(template, {"N": 64})):
        assert (choice.match, choice.config, choice.verified) == ("exact", tuned.config, True)
    assert list(double(x)) == list(2 * x)


def test_tuning_from_calls(tmp_path):
    template = own_template(tmp_path)
    double, x = warptune.kernel(template), np.arange(64, dtype=np.float32)
    double.tune(x[:8], budget=1)
    with warptune.tuning(budget=1, only_new=True) as results:
        for size in (8, 16, 16):
            assert list(double(x[:size])) == list(2 * x[:size])
    double(x[:32])
    assert len(results) == 1
    exact = [warptune.lookup(template, {"N": size}).match == "exact" for size in (8, 16, 32)]
    assert exact == [True, True, False]


def test_only_new_continues_a_search_that_has_had_less(tmp_path):
    double, x = warptune.kernel(own_template(tmp_path)), np.arange(8, dtype=np.float32)

    def evaluated(**limits):
        with warptune.tuning(only_new=True, **limits) as results:
            double(x)
        return [tuned.evaluated for tuned in results]

    assert evaluated(time_s=1e-6) == [1]
    assert evaluated(time_s=1e-6) == evaluated(budget=1) == []
    assert evaluated(time_s=100) == [2]
    assert evaluated(time_s=1000) == []


def test_a_deterministic_call_is_tuned_before_its_first_kernel_is_chosen(tmp_path):
    template = own_template(tmp_path)
    double, x = warptune.kernel(template, deterministic=True), np.arange(64, dtype=np.float32)
    double(x)
    for part in (x, x[:8], x[1:10]):
        double.tune(part, budget=1)
    with warptune.tuning(budget=1):
        double(x[:16])
    matches = [double.prepare(part).match for part in (x, x[:8], x[1:10], x[:16])]
    assert matches == ["default", "exact", "exact", "exact"]


def test_a_tuning_block_outlives_a_like_one_inside_it(tmp_path):
    double, x = warptune.kernel(own_template(tmp_path)), np.arange(8, dtype=np.float32)
    with warptune.tuning(budget=1) as outer:
        with warptune.tuning(budget=1) as inner:
            pass
        double(x)
    assert (len(outer), len(inner)) == (1, 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"shape": {"N": -1}}, "N"),
        ({"shape": {"M": 1}}, "M"),
        ({"shape": {"N": 1}, "dtype": "complex64"}, "complex64"),
        ({"shape": {"N": 1}, "device": "tpu:0"}, "no device"),
        ({"shape": {"N": 1}, "budget": -1}, "budget"),
        ({"shape": {"N": 1}, "time_s": float("nan")}, "time_s"),
        ({"shape": {"N": 1}, "strategy": "best"}, "strategy"),
    ],
)
def test_bad_problems_raise(arguments, message):
    with pytest.raises(warptune.InvalidInput, match=message):
        warptune.tune(SCALE, **arguments)


def test_a_relative_path_follows_the_folder(tmp_path, monkeypatch):
    for name, source in [("scale", SCALE), ("accumulate", ROOT / "tests/data/accumulate")]:
        shutil.copytree(source, tmp_path / name / "mine")
        monkeypatch.chdir(tmp_path / name)
        assert warptune.kernel("./mine").name == name


def test_a_bare_name_finds_a_folder_unless_a_template_has_it(tmp_path, monkeypatch):
    for name, source in [("scale", SCALE), ("accumulate", ROOT / "tests/data/accumulate")]:
        for folder in ("tail", "gemm"):
            shutil.copytree(source, tmp_path / name / folder)
        monkeypatch.chdir(tmp_path / name)
        assert (warptune.kernel("tail").name, warptune.kernel("gemm").name) == (name, "gemm")
    monkeypatch.chdir(tmp_path / "scale")
    assert warptune.tune("tail", {"N": 77}, budget=1).evaluated == 1
    assert warptune.lookup("tail", {"N": 77}).match == "exact"


def test_a_folder_beside_the_daemon_is_not_taken_for_the_callers(tmp_path, python):
    shutil.copytree(SCALE, tmp_path / "tail")
    shutil.copytree(ROOT / "tests/data/accumulate", tmp_path / "elsewhere/tail")
    server = Program(tmp_path)
    try:
        address = server.serve(cwd=tmp_path / "elsewhere").address
        script = "import warptune; print(warptune.kernel('tail').name)"
        assert python(script, WARPTUNE_ADDRESS=address) == "scale\n"
    finally:
        server.close()


def test_ctrl_c_cancels_tuning_while_other_threads_run(tmp_path, daemon, python):
    started = tmp_path / "started"
    template = own_template(tmp_path, f'fclose(fopen("{started}", "w")); pause();', top=LIBC)
    process = python.start(f"""
        import os, signal, threading, time, warptune
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def watch():
            while not os.path.exists({str(started)!r}): time.sleep(0.01)
            print("running")
        threading.Thread(target=watch, daemon=True).start()
        try:
            warptune.tune({str(template)!r}, {{"N": 64}}, timeout_s=600)
        except KeyboardInterrupt:
            print("interrupted", warptune.lookup({str(template)!r}, {{"N": 64}}).match)
    """)
    assert process.stdout.readline() == "running\n"
    process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60) == ("interrupted default\n", "")
    wait_until(lambda: all(job["state"] != "running" for job in daemon.json("jobs")["jobs"]))


def test_a_kernel_runs_without_the_gil_and_cannot_hold_up_exit(tmp_path, python):
    template = write_template(tmp_path, 'puts("running"); fflush(stdout); usleep(1000);', top=LIBC)
    waiting = write_template(
        tmp_path / "double", 'while (access("seen", F_OK)) fclose(fopen("waiting", "w"));', top=LIBC
    )
    python(f"""
        import os, threading, time, numpy as np, warptune
        x = np.ones(64, np.float32)
        def answer():
            while not os.path.exists("waiting"): time.sleep(0.01)
            open("seen", "w").close()
            while True: warptune.kernel({str(template)!r})(x)
        warptune.kernel({str(template)!r}).prepare(x)
        threading.Thread(target=answer, daemon=True).start()
        warptune.kernel({str(waiting)!r})(x)
        time.sleep(0.01)
    """)


def test_a_forked_child_and_its_parent_both_go_on(python):
    printed = python(
        PRELUDE
        + """
gemm = warptune.kernel("gemm")
a = np.ones((200, 200), np.float32)
assert gemm(a, a).min() == 200
if os.fork() == 0:
    print(gemm(a, a).min() == 200)
    print(scaled(100))
    raise SystemExit
print(os.wait()[1] == 0 and scaled(200))
"""
    )
    assert printed.split() == ["True"] * 3


def test_a_forked_child_keeps_one_relay_and_replaces_it_if_it_dies(tmp_path, daemon, python):
    starts, program = tmp_path / "starts", tmp_path / "warptune"
    program.write_text(f'#!/bin/sh\necho $$ >>{starts}\nexec {daemon.path} "$@"\n')
    program.chmod(0o755)
    printed = python(
        f"""
        import os, signal, warptune
        from concurrent.futures import ThreadPoolExecutor
        def look_up(size): return warptune.lookup({str(SCALE)!r}, {{"N": size}}).kernel
        def relays(): return [int(pid) for pid in open({str(starts)!r})]
        def in_child(action):
            if os.fork() == 0:
                action()
                os._exit(0)
            assert os.wait()[1] == 0
        def work():
            look_up(2)
            with ThreadPoolExecutor(4) as pool:
                assert set(pool.map(look_up, range(3, 40))) == {{kernel}}
            print(len(relays()))
            in_child(lambda: look_up(40))  # A grandchild has its own, and leaves this one alone.
            look_up(41)
            print(len(relays()))
            os.kill(relays()[0], signal.SIGKILL)
            look_up(42)
            print(len(relays()))
        kernel = look_up(1)
        in_child(work)
        """,
        WARPTUNE_PROGRAM=str(program),
    )
    assert printed.split() == ["1", "2", "3"]
    relays = set(map(int, starts.read_text().split()))
    wait_until(lambda: not relays & set(daemon.processes()))


def test_a_snapshot_serves_with_no_daemon_or_compiler(tmp_path, python):
    python(PRELUDE + "assert scaled(100); warptune.save_snapshot('pinned')")
    alone = {"WARPTUNE_ADDRESS": "", "WARPTUNE_PROGRAM": "/missing", "PATH": ""}
    python(PRELUDE + "warptune.configure(snapshot='pinned'); assert scaled(100)", **alone)
    python(PRELUDE + "assert scaled(100)", WARPTUNE_SNAPSHOT=str(tmp_path / "pinned"), **alone)


def test_the_daemon_starts_on_demand(tmp_path, python):
    own = Program(tmp_path)
    try:
        python(PRELUDE + "assert scaled(100)", WARPTUNE_ADDRESS="", **own.env)
        assert "warptune" in own.processes().values()
    finally:
        own.stop_processes()


def test_a_renewed_token_file_is_read_when_the_old_token_is_refused(tmp_path, python):
    own, secrets = Program(tmp_path), Secrets(tmp_path / "secrets")
    try:
        remote = Daemon(own, *secrets.tls_flags(), *secrets.token_flags(), secrets=secrets)
        script = """
            import os, time, warptune
            def look_up(): print(warptune.lookup("gemm", {"M": 8, "N": 8, "K": 8}).match)
            look_up()
            while not os.path.exists("renewed"): time.sleep(0.01)
            look_up()
        """
        process, old = python.start(script, **remote.environment("read")), remote.with_role("read")
        assert process.stdout.readline() == "default\n"
        (secrets / "read.token").write_text("n" * 32)
        wait_until(lambda: remote.over_tls("n" * 32).status("ListJobs") == "OK")
        assert old.status("ListJobs") == "UNAUTHENTICATED"
        (tmp_path / "renewed").touch()
        assert process.communicate(timeout=60) == ("default\n", "")
    finally:
        own.close()


def test_a_missing_daemon_raises_within_the_deadline(tmp_path, python):
    printed = python(f"""
        import warptune
        warptune.configure(address="unix:{tmp_path}/nobody", deadline_s=0.2)
        try:
            warptune.kernel("gemm")
        except warptune.Unavailable as error:
            print(error)
    """)
    assert "nobody" in printed
