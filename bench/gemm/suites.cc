#include "bench/gemm/suites.h"

#include <map>

#include "base/error.h"
#include "base/text.h"

namespace warptune::bench {
namespace {

// Projections have Llama 3 8B's sizes, and their weights are transposed as nn.Linear's are.
const std::map<std::string, std::string>& Suites() {
  static const std::map<std::string, std::string> suites = {
      {"cpu",
       "64x64x64 128x128x128 256x256x256 512x512x512 768x768x768 1024x1024x1024 2048x2048x2048 "
       "1x4096x4096:nt 16x4096x4096:nt 128x4096x4096:nt 4096x1024x4096:nt 1x14336x4096:nt "
       "16x4096x4096 1000x1111x777 97x203x151"},
      {"gpu",
       "64x64x64 256x256x256 1024x1024x1024 2048x2048x2048 4096x4096x4096 8192x8192x8192 "
       "1x14336x4096:nt 16x14336x4096:nt 16x4096x14336:nt 128x14336x4096:nt 4096x14336x4096:nt "
       "1000x1111x777 2049x3001x1537:nt"},
      {"gpu-fused", "128x14336x4096:nt:fused 4096x14336x4096:nt:fused 4096x4096x4096:nt:fused"},
  };
  return suites;
}

Case ParseCase(const std::string& name) {
  const auto invalid = [&] {
    return InvalidInput("'{}' is neither a suite (cpu, gpu, gpu-fused) nor MxNxK[:nt][:fused]",
                        name);
  };
  const std::vector<std::string> words = Split(name, "x:");
  const auto size = [&](size_t index) {
    const int64_t value = index < words.size() ? ParseInteger(words[index]).value_or(0) : 0;
    if (value <= 0) throw invalid();
    return value;
  };
  Case parsed{size(0), size(1), size(2)};
  for (size_t index = 3; index < words.size(); ++index) {
    if (words[index] != "nn" && words[index] != "nt" && words[index] != "fused") throw invalid();
    parsed.transposed_b |= words[index] == "nt";
    parsed.fused |= words[index] == "fused";
  }
  return parsed;
}

}  // namespace

std::string Case::Name() const {
  return fmt::format("{}x{}x{}:{}{}", m, n, k, transposed_b ? "nt" : "nn", fused ? ":fused" : "");
}

std::vector<Case> FindCases(const std::vector<std::string>& names) {
  std::vector<Case> cases;
  for (const std::string& name : names) {
    const auto suite = Suites().find(name);
    for (const std::string& word : Split(suite == Suites().end() ? name : suite->second, " ")) {
      cases.push_back(ParseCase(word));
    }
  }
  return cases;
}

}  // namespace warptune::bench
