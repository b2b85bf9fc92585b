#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace warptune {

// Over the length of `a`. It adds in a fixed order, so every host gets the same bits.
inline double Dot(std::span<const double> a, std::span<const double> b) {
  constexpr size_t kLanes = 8;
  double lanes[kLanes] = {};
  size_t i = 0;
  for (; i + kLanes <= a.size(); i += kLanes) {
#pragma GCC unroll 8
    for (size_t lane = 0; lane < kLanes; ++lane) lanes[lane] += a[i + lane] * b[i + lane];
  }
  double sum = 0;
  for (; i < a.size(); ++i) sum += a[i] * b[i];
  return sum + (((lanes[0] + lanes[4]) + (lanes[2] + lanes[6])) +
                ((lanes[1] + lanes[5]) + (lanes[3] + lanes[7])));
}

// The lower triangular L of a positive definite matrix K = L Lᵀ that grows a row at a time.
class Cholesky {
 public:
  size_t size() const { return rows_.size(); }

  // Takes K's next row, up to and including the diagonal.
  void Append(std::vector<double> row);

  // One step of solving L x = b: the element of x that follows `solved`, from that of b.
  double SolveNext(std::span<const double> solved, double b) const {
    const std::vector<double>& row = rows_[solved.size()];
    return (b - Dot(solved, row)) / row.back();
  }

  std::vector<double> Solve(std::vector<double> b) const;  // K⁻¹ b
  std::vector<std::vector<double>> Inverse() const;        // the lower triangle of K⁻¹

 private:
  std::vector<std::vector<double>> rows_;
};

}  // namespace warptune
