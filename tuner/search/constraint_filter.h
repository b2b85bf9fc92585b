#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tuner/search/kernel_space.h"

namespace warptune {

// Judges a kernel's configuration while it is being built up, one parameter after another. Each
// part of a constraint is computed as soon as its last parameter has a value, and only then.
//
// It computes with doubles, which is fifty times faster than the evaluator. Whatever they cannot do
// exactly as Python would becomes NaN, and the evaluator then has the last word.
class ConstraintFilter {
 public:
  enum class Verdict { kBroken, kMet, kFailsToEvaluate };

  // Applies the first `constraints` of the space, which must outlive it.
  ConstraintFilter(const KernelSpace& space, size_t constraints);

  // Judges the constraints that become decidable once the first `known` digits are set. It must
  // have judged each shorter prefix of these digits, and no other of that length since.
  Verdict Judge(const std::vector<uint32_t>& digits, size_t known);

  // Whether Judge() has nothing to do once the first `known` digits are set, and can be left out.
  bool IsIdle(size_t known) const {
    const Level& level = levels_[known];
    return level.tables.empty() && level.instructions.empty() && level.checks.empty();
  }

  // The parameters that each constraint really varies with.
  const std::vector<std::vector<size_t>>& dependencies() const { return dependencies_; }

  // What it has done so far, in units of about one judgement.
  int64_t work() const { return work_; }

 private:
  enum class Op : uint8_t;

  struct Slot {
    uint32_t index;          // into values_
    size_t level;            // how many digits decide it
    bool is_integer = true;  // never a float to Python, so that bit operators take it
  };
  struct Table {
    uint32_t result;
    std::vector<double> by_digit;
  };
  struct Instruction {
    Op op;
    uint32_t result, a, b, c;
  };
  struct Check {
    uint32_t result;
    const Formula* constraint;
  };
  struct Level {
    std::vector<Table> tables;  // of the parameter that has just been set
    std::vector<Instruction> instructions;
    std::vector<Check> checks;
  };

  static std::optional<Op> OpOf(const v1::Expr& expr);
  static bool GivesInteger(Op op, Slot a, Slot b, Slot c);
  static double Apply(Op op, double a, double b, double c);

  Verdict AskEvaluator(const Level& level, const std::vector<uint32_t>& digits);
  std::vector<size_t> ParametersIn(const v1::Expr& expr) const;
  Slot NewSlot(size_t level);  // unsure until it is set
  Slot Compile(const v1::Expr& expr);
  Slot CompileAfresh(const v1::Expr& expr);
  Slot Tabulate(const v1::Expr& expr, size_t parameter);
  Slot Emit(Op op, Slot a, Slot b, Slot c);

  const KernelSpace& space_;
  std::vector<Level> levels_;
  std::vector<double> values_;
  std::map<std::string, Slot> compiled_;  // by the expression's bytes
  std::vector<std::vector<size_t>> dependencies_;
  int64_t work_ = 0;
};

}  // namespace warptune
