// Fits tensors of any rank to a template's, so that their axes line up as they would in NumPy.
#pragma once

#include "client/bind/shape_reader.h"

namespace warptune::client {

// Sets the operands' extents. Throws InvalidInput, or an Error of kLayout.
void FoldLeadingAxes(const Overload& overload, std::vector<Operand>& operands);

// Whether both are made of the same axes, but for leading ones of size 1. Equal sizes are not
// enough: [4, 1] and [1, 4] broadcast to 16 pairs, and a kernel would compute four.
bool SameFactors(const Extent& a, const Extent& b);

// Moves the axes of size 1 in `extents`, from which outputs take theirs, to where broadcasting the
// inputs would put them.
void PlaceUnitAxes(const Overload& overload, const std::vector<Operand>& operands,
                   std::map<std::string, Extent>& extents);

}  // namespace warptune::client
