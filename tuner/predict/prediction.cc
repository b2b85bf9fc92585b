#include "tuner/predict/prediction.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "tuner/predict/fit.h"

namespace warptune {
namespace {

constexpr size_t kPrecedentsAsked = 24;
constexpr size_t kMostLeadersRanked = 15;
constexpr double kSmallDoubt = 0.01;

float FromDefault(const Point& point, const std::optional<Point>& usual) {
  if (!usual) return kAbsent;
  if (usual->kernel != point.kernel) return Pairing::kOtherKernel;
  return std::inner_product(point.digits.begin(), point.digits.end(), usual->digits.begin(), 0.0F,
                            std::plus(), std::not_equal_to());
}

Model::Row RowOf(const PredictedSpace& space, const Point& point) {
  const Legend& legend = space.legends[point.kernel];
  Model::Row row{.pairing = {space.launch_of ? space.launch_of(point) : std::nullopt,
                             FromDefault(point, space.usual)}};
  row.config.reserve(point.digits.size() + 1);
  row.config.push_back(KernelInput(legend.kernel));
  for (size_t i = 0; i < point.digits.size(); ++i) {
    row.config.push_back(ParameterInput(legend.parameters[i], legend.values[i][point.digits[i]]));
  }
  return row;
}

// The winners of the nearest problems, and then their runners-up. Not all need be legal.
std::vector<Point> Shortlist(const Model& model, const PredictedSpace& space,
                             const std::vector<PrecedentIndex::Found>& near) {
  std::vector<Point> points;
  std::set<uint32_t> seen;
  for (int rank = 0; std::cmp_less(rank, Examples::kLeaders); ++rank) {
    for (const PrecedentIndex::Found& found : near) {
      const auto& leaders = model.fitted().precedents(found.place).leaders();
      if (rank >= leaders.size() || !seen.insert(leaders[rank]).second) continue;
      std::optional<Point> point = PointOf(model.fitted().candidates(leaders[rank]), space.legends);
      if (point) points.push_back(*std::move(point));
      if (points.size() == kMostLeadersRanked) return points;
    }
  }
  return points;
}

}  // namespace

std::optional<Prediction> Predict(const Model& model, const PredictedSpace& space, size_t most) {
  if (!model.Covers(space.context)) return std::nullopt;
  const auto near = model.precedents().Near(space.context, kPrecedentsAsked);
  std::vector<Point> offered = Shortlist(model, space, near), points;
  offered.insert(offered.end(), space.suggested.begin(), space.suggested.end());
  std::vector<Model::Row> rows;
  for (Point& point : offered) {
    if (std::ranges::count(points, point) > 0) continue;
    if (!model.HasSeen(space.legends[point.kernel].kernel)) continue;
    Model::Row row = RowOf(space, point);
    if (!row.pairing.launch && model.fitted().needs_launches()) continue;
    rows.push_back(std::move(row));
    points.push_back(std::move(point));
  }
  if (points.empty()) return std::nullopt;

  const Model::Scores scores = model.Score(space.context, rows);
  std::vector<size_t> order(points.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return scores.of_rows[i]; });
  Prediction prediction{.regret = model.Regret(near, /*predicted=*/true) + scores.doubt,
                        .sure = scores.doubt < kSmallDoubt && model.OpensWell(near)};
  double best = 0;
  for (const size_t i : order) {
    if (prediction.choices.size() == most) break;
    if (!space.is_legal(points[i])) continue;
    if (prediction.choices.empty()) best = scores.of_rows[i];
    prediction.choices.push_back(std::move(points[i]));
    prediction.costs.push_back(best - scores.of_rows[i]);
  }
  if (prediction.choices.empty()) return std::nullopt;
  return prediction;
}

std::optional<Advice> Advise(std::shared_ptr<const Model> model, PredictedSpace space) {
  std::optional<Prediction> prediction = Predict(*model, space, kOpeningChoices);
  if (!prediction) return std::nullopt;
  auto score_of = [model = std::move(model), space = std::move(space)](const Point& point) {
    const Model::Row row = RowOf(space, point);
    return model->Score(space.context, {&row, 1}).of_rows.front();
  };
  const double best = score_of(prediction->choices.front());
  return Advice{
      std::move(prediction->choices),
      [best, score_of = std::move(score_of)](const Point& point) { return best - score_of(point); },
      prediction->sure};
}

}  // namespace warptune
