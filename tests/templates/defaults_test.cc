// Whatever the shape, the built-in templates have defaults that a device can launch, and that fill
// it.
#include <gtest/gtest.h>

#include <set>

#include "runtime/cpu/info.h"
#include "runtime/layout.h"
#include "tuner/build/planner.h"

namespace warptune {
namespace {

v1::Device PlannedDevice(const std::string& arch, int units = 108, int shared_kib = 48) {
  const bool cpu = arch.starts_with("x86"), amd = arch.starts_with("gfx");
  v1::Device device;
  device.set_arch(arch);
  device.set_backend(cpu ? "cpu" : amd ? "hip" : "cuda");
  device.set_capability(cpu || amd ? 0 : std::stoi(arch.substr(3)));
  device.set_units(cpu ? 6 : units);
  device.set_warp_size(cpu ? 1 : amd ? 64 : 32);
  device.set_max_threads(1024);
  device.set_shared_bytes(cpu ? 1 << 30 : shared_kib << 10);
  device.set_vector_bytes(cpu ? 64 : 0);
  return device;
}

// Each is small, a power of two, next to one, or anything up to 2^bits.
int64_t DrawSize(Random& random, int bits) {
  const int64_t power = int64_t{1} << random.Below(bits + 1);
  const auto below = [&](int64_t bound) { return static_cast<int64_t>(random.Below(bound)); };
  const int64_t choices[] = {1 + below(20),    power,
                             power + 1,        std::max<int64_t>(power - 1, 1),
                             1 + below(power), 8 * (1 + below(power))};
  return choices[random.Below(std::size(choices))];
}

struct RowCase {
  std::string name, option, value;
};

class RowDefaults : public testing::TestWithParam<RowCase> {};

TEST_P(RowDefaults, ExistAndFitTheDevice) {
  const auto source = std::make_shared<const Template>(LoadTemplate(GetParam().name));
  Random random(1);
  for (int i = 0; i < 48; ++i) {
    v1::Query query;
    const bool wide = random.Below(2) == 0;  // Up to 2^33 elements or so.
    query.add_dimensions(DrawSize(random, wide ? 8 : 20));
    query.add_dimensions(DrawSize(random, wide ? 22 : 10));
    query.set_dtype(random.Below(2) == 0 ? "f32" : "bf16");
    query.set_alignment(random.Below(3) == 0 ? 2 << random.Below(3) : 16);
    if (!GetParam().option.empty())
      (*query.mutable_options())[GetParam().option] = GetParam().value;
    const std::string archs[] = {"sm_80", "sm_90a", "gfx942", "x86-64-v4"};
    const Problem problem(source, query, PlannedDevice(archs[i % 4]));
    SCOPED_TRACE(problem.device().arch() + " " + query.ShortDebugString());

    const Space space(problem);
    const std::optional<Point> point = space.Default();
    ASSERT_TRUE(point.has_value());
    EXPECT_EQ(point->digits, space.kernels()[point->kernel].DeclaredDefault());
    CheckLimits(PlanPoint(space, *point).plan, problem.scope(), problem.device());
    CheckLimits(PlanReference(problem).plan, problem.scope(), problem.device());
  }
}

INSTANTIATE_TEST_SUITE_P(Templates, RowDefaults,
                         testing::Values(RowCase{"softmax"}, RowCase{"layernorm", "weight", "true"},
                                         RowCase{"reduce", "over", "rows"},
                                         RowCase{"reduce", "over", "columns"},
                                         RowCase{"reduce", "over", "all"}, RowCase{"transpose"},
                                         RowCase{"fused"}));

v1::Query GemmQuery(std::initializer_list<int64_t> shape, const std::string& dtype,
                    bool transposed) {
  v1::Query query;
  query.mutable_dimensions()->Add(shape.begin(), shape.end());
  query.set_dtype(dtype);
  (*query.mutable_options())["layout"] = transposed ? "nt" : "nn";
  return query;
}

class GemmDefaults : public testing::Test {
 protected:
  // The value of a parameter or a derived name in the default, which must be `kernel`'s.
  int64_t Chosen(const Problem& problem, const std::string& kernel, const std::string& name) {
    const Space space(problem);
    const Point point = space.Default().value();
    const KernelSpace& chosen = space.kernels()[point.kernel];
    EXPECT_EQ(chosen.kernel().name, kernel);
    const auto& derived = space.kernel(point.kernel).derived;
    const auto term = std::ranges::find(derived, name, &Derived::name);
    if (term != derived.end()) return term->formula.EvaluateInteger(chosen.Bind(point.digits));
    return space.ToCandidate(point).config().at(name).int_value();
  }

  // Returns the kernels that take the problem.
  static std::set<std::string> CheckEveryDefault(const Problem& problem) {
    const Space space(problem);
    EXPECT_TRUE(space.Default().has_value());
    CheckLimits(PlanReference(problem).plan, problem.scope(), problem.device());
    std::set<std::string> kernels;
    for (uint32_t index = 0; index < space.kernels().size(); ++index) {
      const KernelSpace& kernel = space.kernels()[index];
      const Point point{index, kernel.DeclaredDefault()};
      EXPECT_EQ(kernel.Broken(point.digits), nullptr) << FormatCandidate(space.ToCandidate(point));
      CheckLimits(PlanPoint(space, point).plan, problem.scope(), problem.device());
      kernels.insert(kernel.kernel().name);
    }
    return kernels;
  }

  const std::shared_ptr<const Template> gemm_ =
      std::make_shared<const Template>(LoadTemplate("gemm"));
  Random random_{1};
};

TEST_F(GemmDefaults, OfEveryKernelAreLegalAndFitTheDevice) {
  const v1::Device devices[] = {PlannedDevice("sm_70", 80, 96),   PlannedDevice("sm_75", 40, 64),
                                PlannedDevice("sm_80", 108, 163), PlannedDevice("sm_87", 8, 163),
                                PlannedDevice("sm_89", 128, 99),  PlannedDevice("sm_90a", 132, 227),
                                PlannedDevice("sm_90a", 16, 227), PlannedDevice("sm_100", 148, 227),
                                PlannedDevice("gfx942", 304, 64), PlannedDevice("gfx90a", 110, 64)};
  const std::string dtypes[] = {"f32", "f16", "bf16", "f8e4m3"};
  std::set<std::string> kernels;
  for (size_t i = 0; i < 600; ++i) {
    const int64_t step = random_.Below(2) == 0 ? 16 : 1;  // Half have aligned rows.
    const int64_t m = DrawSize(random_, 15), n = step * DrawSize(random_, 13),
                  k = step * DrawSize(random_, 12);
    const int64_t batch = random_.Below(4) == 0 ? DrawSize(random_, 6) : 1;
    const std::string& dtype = dtypes[random_.Below(4)];
    v1::Query query = GemmQuery({m, n, k, batch}, dtype, random_.Below(2) == 0);
    query.set_alignment(random_.Below(6) == 0 ? 4 << random_.Below(2) : 16);
    if (random_.Below(2) == 0) (*query.mutable_options())["residual"] = "true";
    if (dtype == "f8e4m3" && i % 3 == 0) (*query.mutable_options())["block_scales"] = "true";
    const Problem problem(gemm_, query, devices[i % std::size(devices)]);
    SCOPED_TRACE(problem.device().ShortDebugString() + " " + query.ShortDebugString());

    kernels.merge(CheckEveryDefault(problem));
  }
  EXPECT_EQ(kernels,
            (std::set<std::string>{"hopper", "mfma", "mma", "portable", "skinny", "skinny_mma"}));
}

TEST_F(GemmDefaults, FitTheGridWithABatchAbove65535) {
  for (const int64_t batch : {65535, 65536, 1 << 20, 100'000'001}) {
    for (const int64_t k : {5, 2048}) {
      for (const char* arch : {"sm_90a", "gfx942"}) {
        const Problem problem(gemm_, GemmQuery({4, 8, k, batch}, "bf16", true),
                              PlannedDevice(arch, 132, 227));
        EXPECT_GE(CheckEveryDefault(problem).size(), 3) << arch << " " << k << " " << batch;
      }
    }
  }
}

TEST_F(GemmDefaults, OfGroupsAreLegalAndFitTheDevice) {
  const auto grouped = std::make_shared<const Template>(LoadTemplate("grouped_gemm"));
  const v1::Device devices[] = {PlannedDevice("sm_75", 40, 64),    PlannedDevice("sm_89", 128, 99),
                                PlannedDevice("sm_90a", 132, 227), PlannedDevice("gfx942", 304, 64),
                                *DescribeCpuLevel("x86-64-v3"),    *DescribeCpuLevel("x86-64-v4"),
                                *DescribeCpuLevel("armv8-a")};
  const std::string dtypes[] = {"f32", "f16", "bf16", "f8e4m3"};
  std::set<std::string> kernels;
  for (size_t i = 0; i < 210; ++i) {
    const int64_t step = random_.Below(2) == 0 ? 16 : 1;
    const int64_t m = DrawSize(random_, 15), n = 64 + step * DrawSize(random_, 10),
                  k = step * DrawSize(random_, 10);
    const std::string& dtype = dtypes[random_.Below(4)];
    v1::Query query = GemmQuery({m, n, k, DrawSize(random_, 8)}, dtype, random_.Below(2) == 0);
    if (dtype == "f8e4m3" && i % 2 == 0) (*query.mutable_options())["block_scales"] = "true";
    const Problem problem(grouped, query, devices[i % std::size(devices)]);
    SCOPED_TRACE(problem.device().arch() + " " + query.ShortDebugString());
    kernels.merge(CheckEveryDefault(problem));
  }
  EXPECT_EQ(kernels.size(), grouped->kernels.size());
}

// One tile more than a wave holds would give its multiprocessor twice the average's work.
TEST_F(GemmDefaults, SpreadTheirTilesOverTheMultiprocessors) {
  for (int i = 0; i < 100; ++i) {
    const auto draw = [&] { return 8 * static_cast<int64_t>(128 + random_.Below(256)); };
    const int64_t m = i < 2 ? 11 * 128 : draw(), n = i < 2 ? 10 * 128 : draw();
    const bool narrow = i % 2 == 0;
    const Problem problem(gemm_, GemmQuery({m, n, 4096}, narrow ? "bf16" : "f32", true),
                          PlannedDevice("sm_80", 108, 163));
    const auto chosen = [&](const std::string& name) {
      return Chosen(problem, narrow ? "mma" : "portable", name);
    };
    const int64_t split = narrow ? chosen("SPLIT_K") : 1;
    const int64_t waves = (chosen("TILES") * split + 107) / 108;
    const int64_t busiest = waves * chosen("BLOCK_M") * chosen("BLOCK_N") / split;
    EXPECT_LE(busiest * 108, m * n * 7 / 4) << m << "x" << n;
  }
}

TEST_F(GemmDefaults, SplitALongKUnlessTheWavesAreFull) {
  for (const auto& [kernel, m, transposed] :
       {std::tuple{"mma", 64, true}, {"skinny_mma", 8, true}, {"skinny", 2, false}}) {
    for (const int n : {256, 108 * 128}) {
      const Problem problem(gemm_, GemmQuery({m, n, 16384}, "f16", transposed),
                            PlannedDevice("sm_80", 108, 163));
      EXPECT_EQ(Chosen(problem, kernel, "SPLIT_K") > 1, n == 256) << kernel << " " << n;
    }
  }
}

// The driver keeps 1 KiB for each block.
TEST_F(GemmDefaults, FitTwoBlocksIn100KiBOfSharedMemory) {
  for (int i = 0; i < 60; ++i) {
    const int64_t m = 16 + DrawSize(random_, 13), n = 8 * DrawSize(random_, 11);
    const Problem problem(gemm_, GemmQuery({m, n, 4096}, "bf16", i % 2 == 0),
                          PlannedDevice("sm_89", 128, 99));
    EXPECT_LE(2 * (Chosen(problem, "mma", "SHARED_BYTES") + 1024), 100 << 10) << m << "x" << n;
  }
}

}  // namespace
}  // namespace warptune
