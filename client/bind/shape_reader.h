#pragma once

#include <map>
#include <string>
#include <vector>

#include "expr/expression.h"
#include "warptune/client.h"
#include "warptune/v1/signature.pb.h"

namespace warptune::client {

// The axes of a caller's tensor that make up one of a template's: none, one, or several folded.
struct Extent {
  struct Factor {
    int64_t size;
    Axis source;
  };

  int64_t size = 1;
  int64_t stride = 0;  // of no meaning if the size is 1
  std::vector<Factor> factors = {};
};

// A tensor that the caller passed.
struct Operand {
  int parameter;
  const v1::Argument* spec;
  Tensor tensor;                     // its strides are set
  std::vector<Extent> extents = {};  // one for each of the spec's dims

  // Whether it may repeat along the axis: it is an input, and the kernel takes that stride.
  bool CanBroadcast(int axis) const;
};

// The name that is all of the expression; else null.
const std::string* BareName(const v1::Expr& expr);

// Reads a template's dimensions from tensors, by the rules in docs/client.md. It sets the operands'
// extents, and adds the shape to `scope`. Throws InvalidInput, or an Error of kLayout.
std::map<std::string, Extent> ReadShape(const v1::Signature& signature, const Overload& overload,
                                        std::vector<Operand>& operands, Scope& scope);

}  // namespace warptune::client
