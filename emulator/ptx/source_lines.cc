#include "emulator/ptx/source_lines.h"

#include <algorithm>
#include <span>

namespace warptune::emulator {
namespace {

// ptxas starts a new row only when the innermost line changes. So two calls of one inlined
// function that end up side by side share a row, which names only the first one's caller.
struct LineMatch {
  int position = -1;
  bool starts_row = false;
};

using FileLine = std::pair<int, int>;

std::map<int, LineMatch> MatchByAddress(const LineTable& source_lines, const LineTable& ptx_lines) {
  std::map<std::pair<uint64_t, uint64_t>, int> rows;
  for (size_t i = 0; i < source_lines.rows.size(); ++i) {
    rows[{source_lines.rows[i].sequence, source_lines.rows[i].address}] = i;
  }
  std::map<int, LineMatch> matches;
  for (const LineTable::Row& row : ptx_lines.rows) {
    auto covering = rows.upper_bound({row.sequence, row.address});
    if (covering == rows.begin()) continue;
    --covering;
    const LineMatch match{covering->second, covering->first.second == row.address};
    LineMatch& best = matches.try_emplace(row.line, match).first->second;
    if (match.starts_row && !best.starts_row) best = match;
  }
  return matches;
}

class CallSites {
 public:
  explicit CallSites(const SourceMap& sources) {
    std::map<std::vector<FileLine>, int> distinct;
    for (const SourceMap::Position& position : sources.positions) {
      std::vector<FileLine> chain;
      if (position.inlined_at >= 0) chain = chains_[position.inlined_at];
      chain.emplace_back(position.file, position.line);
      if (distinct.try_emplace(chain, chains_.size()).second) {
        by_line_[chain.back()].push_back(chains_.size());
      }
      chains_.push_back(std::move(chain));
    }
  }

  // Of the ways to reach a position's line, the one most like that of the code just before it,
  // which mostly computes its operands, or else of the code just after.
  int MostLike(int position, int before, int after) const {
    const FileLine line = chains_[position].back();
    const auto shared_callers = [&](int candidate, int neighbour) -> size_t {
      if (neighbour < 0 || chains_[neighbour].back() == line) return 0;
      const std::vector<FileLine>& chain = chains_[candidate];
      return std::ranges::mismatch(chain, chains_[neighbour]).in1 - chain.begin();
    };
    const auto likeness = [&](int candidate) {
      return std::pair(shared_callers(candidate, before), shared_callers(candidate, after));
    };
    for (const int other : by_line_.at(line)) {
      if (likeness(other) > likeness(position)) position = other;
    }
    return position;
  }

 private:
  std::vector<std::vector<FileLine>> chains_;  // For each position, outermost first.
  std::map<FileLine, std::vector<int>> by_line_;
};

// The statements of an unbroken run of lines shared one .loc. Some have no row, because ptxas
// merged them into others.
struct LineRun {
  std::span<Statement> statements;
  LineMatch match;
};

std::vector<LineRun> SplitIntoRuns(std::vector<Statement>& body,
                                   const std::map<int, LineMatch>& matches) {
  std::vector<LineRun> runs;
  for (Statement& statement : body) {
    if (runs.empty() || statement.ptx_line > runs.back().statements.back().ptx_line + 1) {
      runs.push_back({{&statement, 1}});
    }
    LineRun& run = runs.back();
    run.statements = {run.statements.data(), &statement + 1};
    const auto found = matches.find(statement.ptx_line);
    if (found != matches.end() && found->second.starts_row >= run.match.starts_row) {
      run.match = found->second;
    }
  }
  return runs;
}

// The position of the nearest run in one direction whose match is sure, short of a jump.
int SureNeighbour(const std::vector<LineRun>& runs, size_t index, int step) {
  for (size_t i = index + step; i < runs.size(); i += step) {
    const Statement& between = runs[step < 0 ? i : i - 1].statements.back();
    if (between.opcode == "bra.uni" || (between.opcode == "bra" && !between.guard)) break;
    if (runs[i].match.starts_row) return runs[i].match.position;
  }
  return -1;
}

}  // namespace

void RecoverSourceLines(const LineTable& source_lines, const LineTable& ptx_lines, Syntax& syntax) {
  syntax.sources = {.files = source_lines.files};
  for (const LineTable::Row& row : source_lines.rows) {
    syntax.sources.positions.push_back({row.file, row.line, row.inlined_at});
  }
  const std::map<int, LineMatch> matches = MatchByAddress(source_lines, ptx_lines);
  const CallSites call_sites(syntax.sources);
  for (Function& function : syntax.functions) {
    const std::vector<LineRun> runs = SplitIntoRuns(function.body, matches);
    int position = -1;
    for (size_t i = 0; i < runs.size(); ++i) {
      const LineMatch match = runs[i].match;
      if (match.starts_row) {
        position = match.position;
      } else if (match.position >= 0) {
        position = call_sites.MostLike(match.position, SureNeighbour(runs, i, -1),
                                       SureNeighbour(runs, i, 1));
      }
      for (Statement& statement : runs[i].statements) statement.position = position;
    }
  }
}

}  // namespace warptune::emulator
