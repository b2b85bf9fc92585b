#include "tuner/formats/t1_kernel.h"

#include <algorithm>
#include <array>
#include <functional>

#include "base/text.h"
#include "expr/parser.h"

namespace warptune {
namespace {

constexpr std::array<std::string_view, 3> kT1Axes = {"X", "Y", "Z"};

struct T1Size {
  std::string text;  // an expression
  Location where;
};
using T1Sizes = std::array<T1Size, 3>;

// It is parsed on its own first, so that it means the same inside a larger expression.
T1Size SizeOf(const Field& field) {
  field.where().Blame([&] { ParseExpression(field.Text()); });
  return {field.Text(), field.where()};
}

std::string Grouped(const std::string& text) {
  return IsIdentifier(text) || ParseInteger(text) ? text : "(" + text + ")";
}

T1Size Divided(const T1Size& size, const std::string& divisor) {
  return divisor == "1" ? size
                        : T1Size{fmt::format("ceil_div({}, {})", size.text, divisor), size.where};
}

T1Sizes ReadSizes(const Field& field, Translation& translation) {
  translation.RefuseUnknownKeys(field, "X Y Z");
  T1Sizes sizes;
  for (size_t i = 0; i < 3; ++i) {
    const auto size = field.Find(kT1Axes[i]);
    sizes[i] = size ? SizeOf(*size) : T1Size{"1", field.where()};
  }
  return sizes;
}

std::string BlockSizeName(size_t axis) { return "block_size_" + Lower(kT1Axes[axis]); }

class T1KernelWriter {
 public:
  T1KernelWriter(const Field& kernel, const T1Space& space, Translation& translation)
      : kernel_(kernel), space_(space), translation_(translation) {}

  // Kernel Tuner's dialect divides ProblemSize, and KTT's evaluates GlobalSize.
  bool is_kernel_tuners() const {
    return kernel_.Find("ProblemSize") && (has_block_sizes() || kernel_.Find("GridDivX") ||
                                           kernel_.Find("GridDivY") || !kernel_.Find("GlobalSize"));
  }

  void WriteLaunch() {
    block_ = Block();
    grid_ = is_kernel_tuners() ? DividedGrid() : GlobalGrid();
    WriteSizes("grid", grid_);
    WriteSizes("block", block_);
    if (const auto shared = kernel_.Find("SharedMemory"); shared && shared->Text() != "0") {
      table.Add("shared_bytes", SizeOf(*shared).text, shared->where());
    }
    if (is_kernel_tuners()) WriteMacros();
  }

  // Only macros reach the host's compiler, since some of its other flags run programs.
  void WriteFlags(const fs::path& folder) {
    std::vector<std::string> macros, nvrtc, include_dirs;
    for (const Field& option : kernel_.Items("CompilerOptions")) {
      const std::vector<std::string> words = Split(option.Text(), " ");
      for (auto word = words.begin(); word != words.end(); ++word) {
        std::string flag = *word;
        if ((flag == "-D" || flag == "-U" || flag == "-I") && word + 1 != words.end())
          flag += *++word;
        if (flag.size() > 2 && (flag.starts_with("-D") || flag.starts_with("-U"))) {
          macros.push_back(flag);
        } else if (flag.starts_with("-I")) {
          include_dirs.push_back((folder / flag.substr(2)).lexically_normal());
        } else if (flag.starts_with("-std=") || flag.starts_with("--std=") ||
                   flag.starts_with("-O")) {
          translation_.Note(option, flag + " is left out: kernels are compiled as optimised C++17");
        } else {
          nvrtc.push_back(flag);
          translation_.Note(option, flag + " is passed to NVRTC only");
        }
      }
    }
    const Location where = kernel_.Find("CompilerOptions").value_or(kernel_).where();
    if (!include_dirs.empty()) table.Add("include_dirs", include_dirs, where);
    nvrtc.insert(nvrtc.begin(), macros.begin(), macros.end());
    if (nvrtc.empty()) return;
    DocumentNode flags(DocumentNode::Kind::kTable);
    flags.Add("cuda", nvrtc);
    flags.Add("hip", macros);
    flags.Add("cpu", macros);
    table.Add("flags", std::move(flags), where);
  }

  void WriteUnrollFactors() {
    std::vector<std::string> factors = NamesOf(space_.parameters);
    std::erase_if(factors, [](const std::string& name) {
      return name.find("loop_unroll_factor") == std::string::npos;
    });
    if (!factors.empty()) table.Add("unroll_factors", factors, space_.where);
  }

  // What Kernel Tuner defines besides the parameters.
  void WriteMacros() {
    DocumentNode derived(DocumentNode::Kind::kTable);
    const auto define = [&](const std::string& name, const T1Size& size) {
      if (space_.Find(name) == nullptr) derived.Add(name, size.text, size.where);
    };
    define("kernel_tuner", {"1", kernel_.where()});
    for (size_t i = 0; i < 3; ++i) define(BlockSizeName(i), block_[i]);
    for (size_t i = 0; i < 3; ++i) define("grid_size_" + Lower(kT1Axes[i]), grid_[i]);
    table.Add("derived", std::move(derived));
  }

  DocumentNode table{DocumentNode::Kind::kTable};

 private:
  bool has_block_sizes() const {
    return space_.Find(BlockSizeName(0)) || space_.Find(BlockSizeName(1)) ||
           space_.Find(BlockSizeName(2));
  }

  T1Sizes Block() const {
    const auto local = kernel_.Find("LocalSize");
    const bool own = local && !has_block_sizes() && local->Text("X") != BlockSizeName(0);
    if (!is_kernel_tuners() || own) return ReadSizes(kernel_.Require("LocalSize"), translation_);
    T1Sizes sizes;
    for (size_t i = 0; i < 3; ++i) {
      const char* usual = i == 0 ? "256" : "1";
      sizes[i] = {space_.Find(BlockSizeName(i)) ? BlockSizeName(i) : usual, kernel_.where()};
    }
    return sizes;
  }

  T1Sizes DividedGrid() const {
    const Field problem = kernel_.Require("ProblemSize");
    const std::vector<Field> extents = problem.Items();
    if (extents.size() > 3) throw problem.where().Complain("expected at most 3 sizes");
    T1Sizes sizes;
    for (size_t i = 0; i < 3; ++i) {
      std::vector<std::string> factors;
      for (const Field& factor : kernel_.Items(fmt::format("GridDiv{}", kT1Axes[i]))) {
        factors.push_back(Grouped(SizeOf(factor).text));
      }
      sizes[i] = i >= extents.size()
                     ? T1Size{"1", problem.where()}
                     : Divided(SizeOf(extents[i]),
                               factors.empty() ? block_[i].text : Join(factors, " * "));
    }
    return sizes;
  }

  T1Sizes GlobalGrid() const {
    for (const std::string_view axis : kT1Axes) {
      if (const auto divisors = kernel_.Find(fmt::format("GridDiv{}", axis))) {
        translation_.Refuse(*divisors, "there is no ProblemSize to divide");
      }
    }
    T1Sizes sizes = ReadSizes(kernel_.Require("GlobalSize"), translation_);
    // Without the key, sizes mean what they do in the kernel's language.
    const auto type = kernel_.Find("GlobalSizeType");
    const std::string convention = Lower(type ? type->Text() : kernel_.Text("Language"));
    if (convention == "opencl") {
      for (size_t i = 0; i < 3; ++i) sizes[i] = Divided(sizes[i], block_[i].text);
    } else if (type && convention != "cuda" && convention != "vulkan") {
      throw type->where().Complain(
          fmt::format("unknown value '{}'; expected CUDA, OpenCL or Vulkan", type->Text()));
    }
    return sizes;
  }

  void WriteSizes(const std::string& key, const T1Sizes& sizes) {
    DocumentNode list(DocumentNode::Kind::kArray);
    for (const T1Size& size : sizes) list.Add("", size.text, size.where);
    table.Add(key, std::move(list), sizes[0].where);
  }

  const Field& kernel_;
  const T1Space& space_;
  Translation& translation_;
  T1Sizes grid_, block_;
};

// KTT lists a template's arguments apart from its name.
std::string T1Entry(const Field& kernel) {
  std::vector<std::string> types;
  for (const Field& type : kernel.Items("KernelTypeNames")) types.push_back(type.Text());
  const std::string name = kernel.Require("KernelName").Text();
  return types.empty() ? name : fmt::format("{}<{}>", name, Join(types));
}

}  // namespace

std::string T1KernelName(const Field& kernel) {
  std::string entry = T1Entry(kernel);
  std::ranges::replace_if(entry, std::not_fn(IsWordCharacter), ' ');
  return Join(Split(entry, " "), "_");
}

void AddT1Kernel(const Field& kernel, const T1Space& space, const std::vector<std::string>& passed,
                 const fs::path& folder, Translation& translation) {
  const Field name = kernel.Require("KernelName"), file = kernel.Require("KernelFile");
  T1KernelWriter writer(kernel, space, translation);
  DocumentNode& table = writer.table;
  table.Add("name", T1KernelName(kernel), name.where());
  table.Add("source", (folder / file.Text()).lexically_normal().native(), file.where());
  table.Add("entry", T1Entry(kernel), name.where());
  if (passed.size() < kernel.Items("Arguments").size()) {
    table.Add("arguments", passed, kernel.Require("Arguments").where());
  }
  translation.Attempt([&] { writer.WriteLaunch(); });
  translation.Attempt([&] { writer.WriteFlags(folder); });
  if (writer.is_kernel_tuners()) writer.WriteUnrollFactors();
  space.AddTo(table, translation);

  DocumentNode kernels(DocumentNode::Kind::kArray);
  kernels.Add("", std::move(table));
  translation.manifest.Add("kernel", std::move(kernels), kernel.where());
}

}  // namespace warptune
