"""Steps that overlap, and persistent grids, as `warptune check` runs them."""

import pytest
from doubling import SHAPE, write_template

SM80, SM90, CPU = ("--arch", "sm_80"), ("--arch", "sm_90a"), ("--device", "cpu")
ONE_LAUNCH = 'entry = "kernel"\nparameters = { V = [1, 2, 3] }\ngrid = [1]\n'
WAIT, NEXT = "wt::await_previous_step();", "wt::start_next_step();"
STAGE, DOUBLE = "staged[i] = x[i];", "y[i] = 2 * staged[i];"


def write_steps(folder, *bodies, first="", staged="float* staged"):
    """A step for each body. All but the first overlap, and `first` has more keys for that one."""
    steps = ", ".join(
        f'{{ entry = "step{i}", grid = [1], block = [64]{", overlaps = true" if i else first} }}'
        for i in range(len(bodies))
    )
    launches = (
        'argument = [{ name = "staged", kind = "workspace", dims = ["N"], zeroed = true }]\n'
        f"step = [{steps}]\n"
    )
    top = "#include <warptune/steps.cuh>\n" + "\n".join(
        f'extern "C" __global__ void step{i}(float* y, const float* x, int n, {staged}) {{'
        f" const int i = threadIdx.x; {body} }}"
        for i, body in enumerate(bodies)
    )
    return write_template(folder, top=top, replace={ONE_LAUNCH: launches})


def finding(warptune, template):
    return warptune.run("check", template, *SHAPE, *SM90, status=1).stdout


@pytest.mark.parametrize("target", [SM90, SM80, CPU])
def test_an_overlapping_step_that_waits_is_right_everywhere(warptune, tmp_path, target):
    template = write_steps(tmp_path, NEXT + STAGE, f"float v = x[i]; {WAIT} y[i] = v + staged[i];")
    warptune.run("check", template, *SHAPE, *target)


@pytest.mark.heavy
def test_the_header_compiles_for_amd(warptune, tmp_path):
    template = write_steps(tmp_path, NEXT + STAGE, WAIT + "y[i] = 2 * wt::coherent(staged)[i];")
    assert warptune.json("compile", template, *SHAPE, "--arch", "gfx90a")["binary_bytes"]


@pytest.mark.parametrize(
    ("bodies", "text"),
    [
        ([STAGE, DOUBLE + WAIT], "no griddepcontrol.wait comes before this read"),
        ([STAGE, "staged[i] = 0;" + WAIT], "overlaps writes address"),
        (["y[i] = 2 * x[i] + staged[i];", "staged[i] = 1;" + WAIT], "overlaps reads address"),
        ([STAGE, f"if (i < 32) {WAIT} {DOUBLE}"], "comes before this read"),
        ([STAGE, WAIT + "y[i] = 2 * __ldg(staged + i);"], "ptxas may move it"),
        ([STAGE, DOUBLE], "never executes griddepcontrol.wait"),
        # The first step may still be running when the third starts.
        ([STAGE, NEXT + WAIT, DOUBLE + WAIT], "comes before this read"),
    ],
)
def test_a_race_with_an_earlier_step_is_found(warptune, tmp_path, bodies, text):
    report = " ".join(finding(warptune, write_steps(tmp_path, *bodies)).split())
    assert "race between launches" in report and text in report


@pytest.mark.parametrize(
    "bodies",
    [
        [STAGE, f"if (i == 0) {WAIT} __syncthreads(); {DOUBLE}"],
        [STAGE, WAIT + NEXT, DOUBLE + WAIT],
        ["if (i % 2) y[i] = 2 * x[i];", "if (i % 2 == 0) y[i] = 2 * x[i];" + WAIT],
    ],
)
def test_what_is_ordered_or_apart_is_no_race(warptune, tmp_path, bodies):
    warptune.run("check", write_steps(tmp_path, *bodies), *SHAPE, *SM90)


def test_coherent_undoes_restrict(warptune, tmp_path):
    def reading(pointer):
        body = f"{WAIT} y[i] = 2 * {pointer}[i];"
        return write_steps(tmp_path, STAGE, body, staged="float* __restrict__ staged")

    assert "__restrict__" in finding(warptune, reading("staged"))
    warptune.run("check", reading("wt::coherent(staged)"), *SHAPE, *SM90)


def test_the_first_step_that_runs_never_overlaps(warptune, tmp_path):
    template = write_steps(tmp_path, STAGE, "y[i] = 2 * x[i];", first=', when = "N > 64"')
    warptune.run("check", template, *SHAPE, *SM90)
    assert (
        "never executes" in warptune.run("check", template, "--shape", 65, *SM90, status=1).stdout
    )


ALONE = "shared_bytes = 150000\n"  # A block with so much has its multiprocessor to itself.


@pytest.mark.parametrize(
    ("target", "launch", "blocks"),
    [
        (SM90, f"{ALONE}grid = [1000]", 132),
        (SM90, "shared_bytes = 100000\ngrid = [1000]", 264),
        (SM90, f"{ALONE}grid = [1000]\ncluster = [2]", 132),
        (SM90, f"{ALONE}grid = [132]\ncluster = [4]", 120),
        (SM90, f"{ALONE}grid = [14]\ncluster = [4]", 12),
        (SM90, f"{ALONE}grid = [1]\ncluster = [2]", 2),
        (SM80, f"{ALONE}grid = [1000]", 108),
        (CPU, "grid = [1000]", 3),
    ],
)
def test_a_persistent_grid_is_lowered_to_what_is_resident(
    warptune, tmp_path, target, launch, blocks
):
    launch = f'entry = "kernel"\npersistent = true\n{launch}\n'
    before = f"if (gridDim.x != {blocks} || blockIdx.x != 0) return;"
    template = write_template(tmp_path, before, replace={ONE_LAUNCH: launch})
    warptune.run("check", template, *SHAPE, *target, env={"WARPTUNE_CPU_THREADS": "3"})


def test_a_persistent_grid_has_one_dimension(warptune, tmp_path):
    template = write_template(tmp_path, replace={"grid = [1]": "grid = [4, 2]\npersistent = true"})
    assert "one dimension" in warptune.run("check", template, *SHAPE, *SM90, status=2).stderr
