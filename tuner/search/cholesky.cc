#include "tuner/search/cholesky.h"

#include <algorithm>
#include <cmath>

namespace warptune {

void Cholesky::Append(std::vector<double> row) {
  constexpr double kLeastPivot = 1e-9;  // where rounding would leave none
  for (size_t i = 0; i < size(); ++i) row[i] = SolveNext(std::span(row).first(i), row[i]);
  row.back() =
      std::sqrt(std::max(row.back() - Dot(std::span(row).first(size()), row), kLeastPivot));
  rows_.push_back(std::move(row));
}

std::vector<double> Cholesky::Solve(std::vector<double> b) const {
  for (size_t i = 0; i < size(); ++i) b[i] = SolveNext(std::span(b).first(i), b[i]);
  for (size_t i = size(); i-- > 0;) {
    b[i] /= rows_[i][i];
    for (size_t j = 0; j < i; ++j) b[j] -= rows_[i][j] * b[i];
  }
  return b;
}

std::vector<std::vector<double>> Cholesky::Inverse() const {
  // Each column of L⁻¹, from the diagonal down.
  std::vector<std::vector<double>> columns(size());
  for (size_t j = 0; j < size(); ++j) {
    columns[j].reserve(size() - j);
    for (size_t i = j; i < size(); ++i) {
      const double known = Dot(columns[j], std::span(rows_[i]).subspan(j));
      columns[j].push_back(((i == j ? 1 : 0) - known) / rows_[i][i]);
    }
  }
  std::vector<std::vector<double>> inverse(size());
  for (size_t i = 0; i < size(); ++i) {
    inverse[i].resize(i + 1);
    for (size_t j = 0; j <= i; ++j) {
      inverse[i][j] = Dot(columns[i], std::span(columns[j]).subspan(i - j));
    }
  }
  return inverse;
}

}  // namespace warptune
