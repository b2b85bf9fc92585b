"""Sources as people write them for nvcc, on every backend."""

import os
import shutil

import pytest
from doubling import SHAPE, write_template
from program import ROOT

LOOP = "for (int i = 0; i < n; ++i)"
every_target = pytest.mark.parametrize("target", ["cpu", "sm_80", "gfx90a"])
running_targets = pytest.mark.parametrize("target", ["cpu", "sm_80"])


def check(warptune, template, target, status=0, env=None, shape=SHAPE):
    """Verifies the template, or only compiles it where nothing can run it. Gives all the output."""
    command = "compile" if target.startswith("gfx") else "check"
    where = "--device" if target == "cpu" else "--arch"
    result = warptune.run(command, template, *shape, where, target, status=status, env=env)
    return result.stdout + result.stderr


def doubler(folder, source=None, entry="kernel", before="", parameters="V = [2]", **parts):
    """A template whose kernel must double its input."""
    replace = {'entry = "kernel"': f"entry = '{entry}'", "V = [1, 2, 3]": parameters}
    template = write_template(folder, before, replace=replace | parts.pop("replace", {}), **parts)
    if source:
        (template / "kernel.cu").write_text(source)
    return template


STEPS = """
[[kernel.step]]
entry = "lib::v1::scale<T, FACTOR - 1, lib::Copy, lib::Add, lib::Copy>"
grid = [1]
[[kernel.step]]
entry = "::lib::scale< T,(FACTOR+2)/4, lib::Copy, lib::Add, lib::Add >"
grid = [1]
[[kernel.step]]
entry = "lib::idle"
grid = [1]
[[kernel.step]]
entry = "lib::plain"
grid = [1]
"""
INSTANCES = f"""
namespace lib {{
struct Copy {{ static __device__ float to(float, float x) {{ return x; }} }};
struct Add {{ static __device__ float to(float y, float x) {{ return y + x; }} }};
inline namespace v1 {{
template <class T, int FACTOR, class, class, class How>
__global__ void scale(T* y, const T* x, int n) {{ {LOOP} y[i] = How::to(y[i], FACTOR * x[i]); }}
template __global__ void scale<float, 7, Copy, Add, Copy>(float*, const float*, int);
}}
static __global__ void idle(float*, const float*, int) {{}}
extern "C" __global__ void plain(float*, const float*, int) {{}}
}}
"""


def instances(folder):
    """Its first two steps differ only in which earlier template argument the last one repeats."""
    alone = {"entry = 'kernel'\n": "", "grid = [1]\n": ""}
    return doubler(folder, INSTANCES, parameters="FACTOR = [2]", more=STEPS, replace=alone)


@every_target
def test_each_step_launches_the_instance_that_it_names(warptune, tmp_path, target):
    template = instances(tmp_path)
    check(warptune, template, target)
    if target == "sm_80":
        check(warptune, template, target)  # from the cache


@pytest.mark.parametrize(
    "entry",
    [
        "kernel); int x = (1",
        "kernel<1>; void f<2>",
        "kernel<1>, other<2>",
        "kernel<f(1)>",
        "kernel<1 /* */>",
        "kernel<1>//",
        "kernel<[]{}>",
        'kernel<_Pragma("once")>',
        "kernel<1",
        "kernel<,>",
        "&kernel",
        "two words",
        "lib::",
        "",
        "k" + "<k" * 5000,
    ],
    ids=lambda entry: entry[:30],
)
def test_an_entry_is_a_name_and_nothing_more(warptune, tmp_path, entry):
    result = warptune.run("space", doubler(tmp_path, entry=entry), *SHAPE, status=2)
    assert "kernel[0].entry: " in result.stderr


@every_target
def test_an_overloaded_entry_is_refused_by_name(warptune, tmp_path, target):
    source = "__global__ void twin(float*, const float*, int) {}\n__global__ void twin(int*) {}"
    output = check(warptune, doubler(tmp_path, source, "twin"), target, status=1)
    assert "the entry twin is overloaded" in output


C_HEADERS = "assert float inttypes limits math stddef stdint stdio stdlib string".split()
HEADERS = [f"{name}.h" for name in C_HEADERS] + [f"c{name}" for name in C_HEADERS]
HEADERS += "stdbool.h type_traits limits utility algorithm cuda.h cuda_runtime.h".split()
HEADERS += ["hip/hip_runtime.h", "math_constants.h"]
FROM_C = """
  struct Pair { uint8_t tag; int64_t value; };
  static_assert(offsetof(Pair, value) == sizeof(uintptr_t) && uint16_t(-1) == UINT16_MAX);
  static_assert(INT_MAX + 1LL == -(long long)INT_MIN && UINT64_MAX + 1 == 0 && CHAR_BIT == 8);
  constexpr float kLargest = INFINITY;
  register int count = n;
  assert(count > 0 && x != NULL);
  if (!(kLargest > FLT_MAX) || !isnan(NAN) || 1 + FLT_EPSILON == 1) return;
  if (int(M_PI * 100) != 314) return;
"""
FROM_STD = """
  using Limits = std::numeric_limits<std::conditional_t<std::is_integral_v<T>, int, T>>;
  static_assert(Limits::max() == FLT_MAX && Limits::lowest() == -FLT_MAX);
  static_assert(Limits::min() == FLT_MIN && std::numeric_limits<double>::epsilon() == DBL_EPSILON);
  static_assert(std::numeric_limits<std::int8_t>::min() == -128);
  static_assert(std::numeric_limits<std::uint64_t>::max() == UINT64_MAX);
  static_assert(std::is_same<std::decay_t<const float&>, float>::value);
  static_assert(std::is_same<std::make_unsigned_t<short>, std::uint16_t>::value);
  int low = std::max(1, 4), high = std::min(2, 3);
  std::swap(low, high);
  if (low != 2 || std::sqrt(float(std::move(high))) != 2 || std::abs(-1.5f) != 1.5f) return;
  if (Limits::infinity() != CUDART_INF_F || hipThreadIdx_x != 0) return;
"""


def with_headers(folder):
    top = "".join(f"#include <{header}>\n" for header in HEADERS)
    return doubler(folder, before=FROM_C + FROM_STD, top=top)


@every_target
def test_the_standard_headers_are_there(warptune, tmp_path, target):
    check(warptune, with_headers(tmp_path), target)


@every_target
def test_the_names_of_c_need_no_header(warptune, tmp_path, target):
    check(warptune, doubler(tmp_path, before=FROM_C), target)


@running_targets
def test_a_failed_assertion_is_a_failure(warptune, tmp_path, target):
    assert "crash" in check(warptune, doubler(tmp_path, before="assert(n < 0);"), target, status=1)


@pytest.mark.heavy
def test_rocm6_takes_the_same_sources(warptune, tmp_path):
    rocm = os.environ["WARPTUNE_ROCM6"]
    env = {"ROCM_PATH": rocm, "LD_PRELOAD": f"{rocm}/lib/libstdc++.so.6"}
    for write in (with_headers, instances):
        check(warptune, write(tmp_path), "gfx942", env=env)


@every_target
def test_a_source_keeps_the_names_that_it_declares(warptune, tmp_path, target):
    top = """
        #if V == 1
        typedef short T;
        #else
        typedef double T;
        #endif
        struct T_x { char bytes[3]; };
        #ifndef __HIP__
        typedef unsigned long uint64_t;
        typedef char int8_t;
        #endif
        constexpr float M_PI = 3;
        template <class T, int N> __device__ T add(T T_y) { return T_y + N; }
    """
    before = (
        "static_assert(sizeof(T) == 8 && sizeof(T_x) == 3); if (add<int, 1>(M_PI) != 4) return;"
    )
    check(warptune, doubler(tmp_path, top=top, before=before), target)


@pytest.mark.parametrize(
    ("size", "parts"),
    [
        (8, {"top": "#define T double"}),
        (2, {"more": 'flags = ["-DT=short"]'}),
        (4, {"top": "#ifdef STANDALONE\ntypedef double T;\n#endif"}),
        (4, {"top": "namespace own { using T = char; }"}),
        (
            4,
            {"top": "template <class, class> struct P; using Q = P<int, T>;"},
        ),
    ],
)
def test_what_t_means(warptune, tmp_path, size, parts):
    check(
        warptune, doubler(tmp_path, before=f"static_assert(sizeof(T) == {size});", **parts), "cpu"
    )


@every_target
def test_a_whole_program_is_tuned_by_its_kernel(warptune, target):
    check(warptune, ROOT / "tests/data/program", target)


def edited_program(folder, file, old, new):
    """A copy of the template, and the number of the line with its kernel's store."""
    for name in ("program", "faults"):
        shutil.copytree(ROOT / "tests/data" / name, folder / name)
    template = folder / "program"
    text = (template / "saxpy.cu").read_text()
    (template / file).write_text((template / file).read_text().replace(old, new))
    return template, text[: text.index("// the store")].count("\n") + 1


@every_target
def test_an_error_after_host_code_names_its_line(warptune, tmp_path, target):
    template, line = edited_program(tmp_path, "saxpy.cu", "= sum;", "= missing;")
    output = check(warptune, template, target, status=1)
    assert f"saxpy.cu:{line}:" in output or f"saxpy.cu({line})" in output


def test_a_finding_after_host_code_names_its_line(warptune, tmp_path):
    template, line = edited_program(tmp_path, "template.toml", "SHIFT = [0]", "SHIFT = [9999999]")
    assert f"saxpy.cu:{line}" in check(warptune, template, "sm_80", status=1)


def test_a_kernel_for_the_cpu_alone_keeps_its_plain_cpp(warptune, tmp_path):
    top = """
        #include <vector>
        std::vector<int> table;
        struct Filler { Filler() { table.push_back(7); } } filler;
        bool operator!(const std::vector<int>& all) { return all.empty(); }
    """
    check(warptune, doubler(tmp_path, top=top, before="if (!table) return;"), "cpu")


def test_all_of_cub_compiles_though_parameters_have_its_names(warptune, tmp_path):
    source = """
        #include <cub/block/block_scan.cuh>
        #include <cub/cub.cuh>
        __global__ void kernel(float* y, const float* x, int n) {
          using Scan = cub::BlockScan<int, BLOCK_DIM_X>;
          __shared__ typename Scan::TempStorage storage;
          int i;
          Scan(storage).ExclusiveSum(1, i);
          if (i < n) y[i] = V * x[i];
        }
        void total(float* sum) { size_t n; cub::DeviceReduce::Sum(nullptr, n, sum, sum, 1); }
    """
    template = doubler(
        tmp_path, source, parameters="V = [2], BLOCK_DIM_X = [64]", more="block = [64]"
    )
    check(warptune, template, "sm_80")
    assert (
        "redefinition" not in warptune.json("compile", template, *SHAPE, "--arch", "sm_80")["log"]
    )


# Each holds on a GPU, which the emulator confirms. `one` is 1, but no compiler knows it.
FACTS = """
    near(rsqrt(4.0f * one), 0.5); near(rsqrt(4.0 * one), 0.5); sizeof(sqrt(1.0f)) == 4;
    near(pow(2.0f * one, 3), 8); near(pow(2.0f * one, 0.5f), M_SQRT2); near(rcbrtf(8 * one), 0.5);
    near(__expf(one), M_E); near(__log2f(8 * one), 3); near(__powf(2, one), 2);
    near(sinpif(2.5f * one), 1); cospif(1.5f * one) == 0; near(cospi(1.0 * one), -1);
    near(normcdff(one), 0.841344746); near(hypotf(3 * one, 4), 5); near(__fdividef(one, 4), 0.25);
    __fmaf_rn(one, 2, 3) == 5; __fadd_rn(__fmul_rn(4097.0f * one, 4097), -16785408.0f) == 0;
    __saturatef(3 * one) == 1; __saturatef(NAN * one) == 0; near(__frsqrt_rn(4 * one), 0.5);
    min(NAN * one, 2.0f) == 2; max(2.0f, NAN * one) == 2; min(one, 2u) == 1;
    abs(-2.5f * one) == 2.5f; abs(-5000000000LL * one) == 5000000000; isinf(INFINITY * one);
    signbit(-0.0f * one); __popc(255 * one) == 8; __clz(one - 1) == 32; __clzll(one) == 63;
    __ffs(8 * one) == 4; __brev(one) == 0x80000000; __umulhi(0x80000000u, 6 * one) == 3;
    __mulhi(-one, 5) == -1; __mul24(0x1ffffff * one, 2) == -2; __umul24(0x1000002 * one, 3) == 6;
    __sad(-one, 3, 1) == 5; __umul64hi(~0ULL, 4 * one) == 3;
    __funnelshift_r(2, one, 33) == 0x80000001; __funnelshift_l(0x80000000, one, 1) == 3;
    __byte_perm(0x33221100 * one, 0x77665544, 0x1740) == 0x11774400;
    __dp4a(0x01ff0203 * one, 0x01020101, 10) == 14; __dp4a(0xff00u * one, 0x200u, 0u) == 510;
    __float_as_uint(one) == 0x3f800000; __int_as_float(0x40000000 * one) == 2;
    __float2int_rn(2.5f * one) == 2; __float2int_rd(-0.5f * one) == -1;
    __float2uint_rz(-3.0f * one) == 0; __float2int_ru(3e9f * one) == INT_MAX;
    __float2int_rz(NAN * one) == 0; __double2ll_rn(-1e30 * one) == LLONG_MIN;
    make_uchar4(1, 2, 3, one).w == 1; sizeof(float3) == 12; alignof(short4) == 8; dim3(5).z == 1;
    atomicExch(&cell, 5) == 0; atomicMax(&cell, 3) == 5; atomicInc(&cell, 5) == 5;
    atomicDec(&cell, 9) == 0; atomicCAS(&cell, 1, 2) == 9; atomicCAS(&cell, 9, 6) == 9;
    atomicXor(&cell, 3) == 6; atomicSub(&cell, 1) == 5; atomicMin(&cell, 2) == 4;
    atomicOr(&cell, 1) == 2; atomicAnd(&cell, 6) == 3; atomicExch(&cell, 0) == 2; __ldg(x) == x[0]
"""


@running_targets
def test_cudas_functions_mean_the_same_on_the_cpu(warptune, tmp_path, target):
    top = """
        __device__ unsigned cell;
        __noinline__ __device__ bool near(double a, double b) { return fabs(a - b) < 1e-5; }
    """
    facts = [fact.strip() for fact in FACTS.split(";")]
    before = "const int one = n / 64;\n"
    before += "".join(f"if (!({fact})) {{ y[0] = {i}; return; }}\n" for i, fact in enumerate(facts))
    check(warptune, doubler(tmp_path, top=top, before=before), target)


@every_target
def test_structs_small_types_and_zeroed_outputs_pass_verification(warptune, target):
    check(warptune, ROOT / "tests/data/histogram", target, shape=("--shape", "3x100"))


@pytest.mark.parametrize(
    ("argument", "complaint"),
    [
        ('members = ["n", "x"]\noffsets = [0, 2]', "offsets[1]: expected 4 to 4096, got 2"),
        ('members = ["n", "x"]\noffsets = [0]', "an offset for each"),
        ('members = ["n", "x"]\nbytes = 12', "bytes: expected 16 to 4096, got 12"),
        ('members = ["n"]\nalign = 3', "3 is no power of two"),
        ("members = []", "members: is empty"),
        ('members = ["p"]', "members[0]"),
        ('members = ["n"' + ', "x"' * 600 + "]", "over 4096 bytes"),
    ],
    ids=range(7),
)
def test_an_impossible_struct_is_refused(warptune, tmp_path, argument, complaint):
    more = f'[[kernel.argument]]\nname = "p"\nkind = "struct"\n{argument}\n'
    result = warptune.run("compile", doubler(tmp_path, more=more), *SHAPE, status=2)
    assert complaint in result.stderr


@every_target
def test_a_struct_of_another_size_does_not_build(warptune, tmp_path, target):
    source = "struct P { const float* x; int n, more[2]; }; __global__ void kernel(float*, P) {}"
    more = '[[kernel.argument]]\nname = "p"\nkind = "struct"\nmembers = ["x", "n"]\n'
    output = check(warptune, doubler(tmp_path, source, more=more), target, status=1)
    assert "the manifest passes (wt::f32*, wt::Bytes<16>)" in output
