#pragma once

#include "emulator/ptx/lexer.h"
#include "emulator/ptx/syntax.h"

namespace warptune::emulator {

// An integer literal, and no expression: what directives take.
uint64_t ParseCount(Lexer& lexer);
Term ParseTerm(Lexer& lexer);
// Parentheses hold a list in a call, and an expression anywhere else.
Operand ParseOperand(Lexer& lexer, bool in_call);

}  // namespace warptune::emulator
