#pragma once

#include "emulator/ptx/line_table.h"
#include "emulator/ptx/syntax.h"

namespace warptune::emulator {

// A cubin's PTX has its .loc lines blanked. What remains is a table from machine code to source
// lines, and another from machine code to PTX lines. This joins the two, and gives each statement
// its position back.
void RecoverSourceLines(const LineTable& source_lines, const LineTable& ptx_lines, Syntax& syntax);

}  // namespace warptune::emulator
