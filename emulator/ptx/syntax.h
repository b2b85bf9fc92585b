// A PTX module as it was written. Nothing here knows what an instruction does.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "emulator/ptx/type.h"

namespace warptune::emulator {

struct Dim3 {
  uint32_t x = 1, y = 1, z = 1;

  uint64_t count() const { return uint64_t{x} * y * z; }
  uint32_t operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  // The coordinates of the index-th point of this box, x running fastest.
  Dim3 Point(uint64_t index) const {
    return {static_cast<uint32_t>(index % x), static_cast<uint32_t>(index / x % y),
            static_cast<uint32_t>(index / x / y)};
  }
  bool operator==(const Dim3&) const = default;
};

std::string ToString(Dim3 dim);

// A name plus an offset, or a literal.
struct Term {
  enum Kind : uint8_t { kName, kInteger, kFloat32, kFloat64 };

  Kind kind = kInteger;
  bool negated = false;  // !p
  std::string name;
  uint64_t value = 0;

  // A literal's bits as an operand of the given type.
  uint64_t Bits(Type type) const;
};

struct Operand {
  // a, {a, b}, [a+4] or [map, {x, y}], (a, b) and a|p.
  enum Kind : uint8_t { kScalar, kVector, kAddress, kList, kPair };

  Kind kind = kScalar;
  std::vector<Term> terms;
};

struct Statement {
  std::string opcode;  // With its modifiers: "ld.global.f32".
  std::optional<Term> guard;
  std::vector<Operand> operands;
  int scope = 0;
  int ptx_line = 0;
  int position = -1;  // Index into SourceMap::positions.
};

struct Variable {
  std::string name;
  Space space = Space::kGlobal;
  Type type;
  uint64_t bytes = 0;  // Zero for the unsized array that names dynamic shared memory.
  uint64_t alignment = 1;
  std::vector<Term> initializer;
};

// What one pair of braces declares.
struct Scope {
  struct Registers {
    Type type;
    uint64_t count = 0;  // 8 for %r<8>, and 0 for a lone name.
  };

  int parent = -1;
  std::map<std::string, Registers> registers;
  std::vector<Variable> variables;
  std::map<std::string, uint32_t> labels;  // To the index of a statement.
  std::map<std::string, std::vector<Term>> branch_targets;
};

struct Function {
  std::string name;
  bool is_kernel = false;
  std::vector<Variable> parameters;
  std::vector<Variable> results;
  std::vector<Scope> scopes;  // Empty for a mere declaration.
  std::vector<Statement> body;

  std::optional<Dim3> max_block, required_block, required_cluster;
  bool needs_cluster = false;
  int registers_per_thread = 0;  // What ptxas allocated, which only a cubin tells.
};

// Where statements came from in the CUDA source.
struct SourceMap {
  struct Position {
    int file = 0;
    int line = 0;
    int inlined_at = -1;  // An earlier position.
  };

  std::map<int, std::string> files;
  std::vector<Position> positions;

  // "/src/gemm.cu:40 (inlined from tile.cuh:12)", or the PTX line where the source is unknown.
  std::string Describe(const Statement& statement) const;
};

struct Syntax {
  int version = 0;                     // 84 for PTX 8.4.
  int architecture = 0;                // 90 for sm_90 and sm_90a.
  bool architecture_specific = false;  // The "a".
  bool assembled = false;              // It comes from a cubin, so ptxas has found it valid.
  std::vector<Variable> variables;
  std::vector<Function> functions;
  SourceMap sources;
};

}  // namespace warptune::emulator
