"""`python -m warptune.triton`."""

import re
import textwrap

import pytest

pytestmark = pytest.mark.heavy

COMMAND = ("-m", "warptune.triton")
CHECK = (*COMMAND, "--emulate", "sm_90a", "--check")

REPORTS_ITSELF = """
import sys, __main__
print(__name__, __file__, __main__.__file__, sys.argv, sys.path, sep="\\n")
sys.exit(3)
"""

HAS_A_CHILD = """
import multiprocessing, torch, triton, triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

def set_block(arguments):
    arguments["x"].block_shape[0] = arguments["ROWS"]

@triton.autotune([triton.Config({"ROWS": n}, pre_hook=set_block) for n in (8, 16)], key=[])
@triton.jit
def scale(x, ROWS: tl.constexpr):
    at = [tl.program_id(0) * ROWS, 0]
    x.store(at, x.load(at) * (2 + ROWS / 1000))

def work():
    x = torch.ones(20, 32)
    scale[lambda meta: (triton.cdiv(20, meta["ROWS"]),)](TensorDescriptor.from_tensor(x, [1, 32]))
    assert x.eq(2.008).all()

if __name__ == "__main__":
    child = multiprocessing.get_context("spawn").Process(target=work)
    child.start()
    child.join()
    raise SystemExit(child.exitcode)
"""


@pytest.mark.parametrize("program", [["folder/program.py"], ["-m", "folder.program"]], ids=" ".join)
def test_the_program_runs_as_under_python(python, program):
    (python.folder / "folder").mkdir()
    (python.folder / "folder/program.py").write_text(REPORTS_ITSELF)
    arguments = [*program, "--", "--check", "-m", "a b"]
    plain = python.run(*arguments, status=3)
    assert python.run(*COMMAND, *arguments, status=3).stdout == plain.stdout


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "name a script"),
        (["absent.py"], "there is no file 'absent.py'"),
        (["-m", "absent"], "there is no module 'absent'"),
        (["--emulate", "sm_70", "-m", "this"], "invalid choice"),
        (["--rtol", "0.1", "-m", "this"], "need --check"),
        (["--max-instructions", "9", "-m", "this"], "needs --emulate"),
    ],
)
def test_a_bad_command_line_is_refused(python, arguments, complaint):
    assert complaint in python.run(*COMMAND, *arguments, status=2).stderr


def test_check_names_the_faulty_configurations(each_python):
    done = each_python.run(*CHECK, "--max-instructions", 100_000, "-m", "faulty_program", status=1)
    assert done.stdout == "the program's results are right\n", done.stderr
    report = done.stderr[re.search(r"^faulty_program.py:\d+: add_to", done.stderr, re.M).start() :]
    headings = [line for line in report.splitlines() if not line.startswith("    ")]
    expected = """\
        add_to(total=float32[20], x=float32[20], n=20)
          FLAW=2 fails:
          FLAW=3 hangs:
          FLAW=5 fails:
          FLAW=1 disagrees with most others:
        add_to(total=float32[21], x=float32[21], n=21)
          FLAW=1 disagrees with most others:
        add_to(total=float32[22], x=float32[22])
          FLAW=1 disagrees with most others:
        add_to_each(table=int64[2], x=float32[23])
          FLAW=1 disagrees with most others:
        add_to(total=float32[24], x=float32[24])
          FLAW=1 disagrees with FLAW=0, and no result has a majority:
        warptune: checked 18 configurations in 5 calls of 2 kernels, and found 8 faults; \
1 did not fit the device"""
    unimportant = r"faulty_program.py:\d+: | num_(warps|ctas|stages)=\d"
    assert re.sub(unimportant, "", "\n".join(headings)) == textwrap.dedent(expected)
    assert "offset 160 of an allocation of 160 bytes" in report
    assert "arange's range must be a power of 2" in report
    assert "total is wrong in 20 of 20 elements" in report


def test_a_spawned_child_is_checked_too_within_the_given_tolerance(python):
    (python.folder / "program.py").write_text(HAS_A_CHILD)
    done = python.run(*CHECK, "--rtol", "0.01", "program.py")
    assert "checked 2 configurations in 1 call of 1 kernel, and found 0 faults" in done.stderr


@pytest.mark.parametrize(("ending", "status"), [("", 1), ("import os; os._exit(7)", 7)])
def test_a_check_of_nothing_is_no_success(python, ending, status):
    (python.folder / "program.py").write_text(ending)
    assert "nothing was checked" in python.run(*CHECK, "program.py", status=status).stderr
