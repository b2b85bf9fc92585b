"""A new shape runs on a binary that is built already, and a hot one gets its best kernel later."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from application import Application
from doubling import LIBC, write_compiler, write_template
from numpy.testing import assert_array_equal
from program import Program, wait_until
from stock_client import Client

import warptune

pytestmark = pytest.mark.heavy

SPECIALISED = 'specialize = ["N"]\n'
GENERAL = 9
WITH_GENERAL = f"""{SPECIALISED}
[[kernel]]
name = "general"
source = "kernel.cu"
entry = "kernel"
parameters = {{ V = [{GENERAL}] }}
grid = [1]
"""
SECOND_WINS = "if (V != 2) usleep(3000);"
X = np.arange(4096, dtype=np.float32)


class Host(Program):
    """A daemon whose compiler keeps a log, and a template whose kernels say which of them ran."""

    def __init__(self, folder):
        super().__init__(folder)
        self.folder, self.log = folder, folder / "compiled"
        self.log.touch()
        defines = """$(sed -nE 's/^#define (SHAPE_N|V) //p' -- "$source" 2>/dev/null)"""
        self.env |= write_compiler(folder, f"echo {defines} >> {self.log}")
        self.daemon = self.serve()

    def open(self, body="", more=WITH_GENERAL, replace=None, **options):
        report = f'if (getpid() == {os.getpid()}) {{ FILE* f = fopen("{self.folder}/ran", "w");'
        report += 'fprintf(f, "%d", V); fclose(f); }'
        self.template = write_template(
            self.folder, report + body, top=LIBC, more=more, replace=replace
        )
        return warptune.kernel(self.template, **options)

    def ran(self, kernel, size):
        """Asserts the result, and gives the V that computed it."""
        y = np.full(size, -1, np.float32)
        assert_array_equal(kernel(X[:size], out=y), 2 * X[:size])
        return int((self.folder / "ran").read_text())

    def compiled(self):
        """In order, (N, V) for a specialised binary and (V,) for another."""
        lines = self.log.read_text().splitlines()
        return [tuple(map(int, line.split())) for line in lines if line]


@pytest.fixture
def host(tmp_path, daemon):
    own = Host(tmp_path)
    warptune.configure(address=own.daemon.address)
    yield own
    warptune.configure(address=daemon.address)
    own.close()


def test_growing_shapes_compile_twice_and_only_a_hot_one_again(host):
    double = host.open()
    assert [host.ran(double, size) for size in range(1, 100)] == [1] + [GENERAL] * 98
    wait_until(lambda: host.ran(double, 50) == 1)
    assert host.compiled() == [(1, 1), (GENERAL,), (50, 1)]
    assert len(host.json("misses")["misses"]) == 99


def test_a_binary_that_two_shapes_prefer_is_built_though_neither_comes_again(host):
    double = host.open(more='default = { V = "1 if N < 10 else 2" }')
    assert [host.ran(double, size) for size in (1, 10, 11)] == [1, 1, 1]
    sizes = iter(range(12, len(X)))
    wait_until(lambda: host.ran(double, next(sizes)) == 2)
    assert host.compiled() == [(1,), (2,)]


def test_another_client_and_another_daemon_use_what_is_built(host):
    double = host.open(more='default = { V = "1 + N % 3" }')
    host.ran(double, 3)
    warptune.configure(address=host.daemon.address)
    assert host.ran(warptune.kernel(host.template), 4) == 1

    double = host.open()
    assert [host.ran(double, size) for size in (5, 6)] == [1, GENERAL]
    host.daemon.terminate()
    host.daemon.wait()
    warptune.configure(address=host.serve().address)
    assert host.ran(warptune.kernel(host.template), 7) == GENERAL


def test_a_new_winner_rebuilds_only_what_is_in_use(host):
    double = host.open(SECOND_WINS, more=SPECIALISED)
    for size in range(60, 65):
        host.ran(double, size)
    assert double.tune(X[:64]).config == {"V": 2}
    assert host.ran(double, 64) == 2
    wait_until(lambda: host.ran(double, 61) == 2)
    assert [size for size, v in host.compiled() if v == 2] == [64, 61]


def test_a_winner_whose_binary_is_gone_stays_exact_and_comes_back(host):
    double = host.open(SECOND_WINS)
    warptune.tune(host.template, {"N": 64})
    shutil.rmtree(next(host.home.rglob("binaries")))
    assert [host.ran(double, size) for size in (1, 2)] == [2, GENERAL]
    assert host.ran(double, 64) == GENERAL
    assert warptune.lookup(host.template, {"N": 64}).match == "exact"
    wait_until(lambda: host.ran(double, 64) == 2)
    assert sorted(miss["shape"]["N"] for miss in host.json("misses")["misses"]) == [1, 2]


def test_what_keeps_its_kernel_or_times_it_gets_the_best(host, tmp_path):
    double = host.open(SECOND_WINS)
    assert [host.ran(double, size) for size in (1, 2, 3, 4)] == [1] + [GENERAL] * 3
    for size in (2, 5):
        assert double.prepare(X[:size], out=np.empty(size, np.float32)).kernel == "only"
    assert host.ran(double, 2) == host.ran(double, 5) == 1
    assert host.ran(warptune.kernel(host.template, deterministic=True), 6) == 1
    with warptune.best_kernels():
        assert host.ran(double, 8) == 1

    warptune.save_snapshot(tmp_path / "pinned")
    assert host.ran(warptune.kernel(host.template, wait=True), 7) == 2
    with warptune.tuning(only_new=True):
        shutil.rmtree(next(host.home.rglob("binaries")))
        host.run("compile", host.template, "--shape", 7, "--device", "cpu", "--kernel", "general")
        assert host.ran(double, 7) == 2
    warptune.configure(snapshot=tmp_path / "pinned")
    assert [host.ran(warptune.kernel(host.template), size) for size in (3, 4)] == [1, 1]


def test_deterministic_calls_hold_a_bounded_number_of_binaries(host):
    double = host.open(deterministic=True)
    assert [host.ran(double, size) for size in range(1, 81)] == [1] * 64 + [GENERAL] * 16
    assert double.prepare(X[:80]).kernel == "general"
    assert len(host.compiled()) == 65


def test_a_provisional_kernel_needs_evidence_and_loses_it_like_any_other(host):
    double = host.open(f"if (V == {GENERAL}) n = n / 2 * 2;", replace={"vouched = true\n": ""})
    assert [host.ran(double, size) for size in (1000, 1016, 1048)] == [1, GENERAL, GENERAL]
    assert host.ran(double, 1003) == 1
    # 1048 is idle, and had only the evidence of its class.
    wait_until(lambda: (1048, 1) in host.compiled())
    wait_until(lambda: host.ran(double, 1048) == 1)


def test_a_kernel_that_does_not_compile_costs_no_call_that_another_can_serve(host):
    double = host.open(f"static_assert(V != {GENERAL});")
    assert [host.ran(double, size) for size in (1, 2)] == [1, 1]

    double = host.open("\n#if SHAPE_N == 3\n#error three\n#endif\n")
    assert [host.ran(double, size) for size in (4, 3)] == [1, GENERAL]
    wait_until(lambda: host.ran(double, 3) == GENERAL and (3, 1) in host.compiled())
    with pytest.raises(warptune.Error, match="three"):
        double.prepare(X[:3])
    assert host.ran(double, 3) == GENERAL


def test_a_forked_child_gets_the_best_kernel_for_a_call_that_it_inherits(host):
    report = f'FILE* f = fopen("{host.folder}/ran", "w"); fprintf(f, "%d", V); fclose(f);'
    application = Application(
        host, write_template(host.folder, report, top=LIBC, more=WITH_GENERAL)
    )

    def ran(size):
        assert application.eval(f"doubles({size})") is True
        return int((host.folder / "ran").read_text())

    assert [ran(1), ran(2)] == [1, GENERAL]
    assert application.eval("(os := __import__('os')).fork() and os._exit(0)") == 0
    wait_until(lambda: ran(2) == 1)
    application.finish()


def test_without_its_daemon_a_provisional_call_goes_on(host):
    double = host.open()
    assert [host.ran(double, size) for size in (1, 2)] == [1, GENERAL]
    host.daemon.kill()
    host.daemon.wait()
    assert double.prepare(X[:2]).kernel == "general"
    assert host.ran(double, 2) == host.ran(double, 3) == GENERAL


def test_a_provisional_answer_names_the_best_binary_and_its_workspace(host):
    steps = """step = [{ entry = "kernel", arguments = ["y", "x", "n"], grid = [1] }]
        argument = [{ name = "spare", kind = "workspace", dtype = "f32", dims = ["N"] }]"""
    old = 'entry = "kernel"\nparameters = { V = [1, 2, 3] }\ngrid = [1]'
    double = host.open(replace={old: "parameters = { V = [1] }\n" + steps})
    assert [host.ran(double, size) for size in (1, 2)] == [1, GENERAL]
    query = {"template_name": str(host.template), "shape": {"N": 1024}, "device": "cpu"}
    client = Client(host.daemon)
    best = client.call("Lookup", query=query)
    sooner = client.call("Lookup", query=query, allow_provisional=True)
    assert (best.candidate.kernel, sooner.candidate.kernel) == ("only", "general")
    assert not best.HasField("preferred")
    assert sooner.preferred.build_key == best.plan.build_key
    assert sooner.preferred.workspace_bytes == 4096


def test_a_loaded_binary_holds_no_descriptor_and_is_not_taken_for_another(host):
    def descriptors():
        links = [path.resolve().name for path in Path("/proc/self/fd").iterdir()]
        return [name for name in links if "warptune-kernel" in name]

    double = host.open("n = SHAPE_N;", more=SPECIALISED)
    for size in [*range(1, 6), *range(1, 6)]:
        host.ran(double, size)
    assert len(host.compiled()) == 5
    assert "warptune-kernel" in Path("/proc/self/maps").read_text()
    assert descriptors() == []


def test_the_daemon_keeps_little_for_each_shape(host):
    def private_kb_after(lengths):
        for keys in lengths:
            shape = {"HEADS": 2, "KV_HEADS": 2, "QUERIES": 1, "KEYS": keys, "HEAD_SIZE": 64}
            warptune.lookup("attention", shape, device="cpu")
        status = Path(f"/proc/{host.daemon.pid}/status").read_text()
        return int(re.search(r"RssAnon:\s*(\d+)", status)[1])

    before = private_kb_after(range(1, 101))
    assert private_kb_after(range(101, 1101)) - before < 25 * 1000
