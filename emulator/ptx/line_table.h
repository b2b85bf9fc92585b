#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace warptune::emulator {

// A DWARF line table, with NVIDIA's extension for inlined code.
struct LineTable {
  struct Row {
    uint64_t sequence = 0;  // Tells functions apart: where their start address is relocated.
    uint64_t address = 0;   // Of machine code, within the function.
    int file = 1;
    int line = 1;
    int inlined_at = -1;  // An earlier row.
  };

  std::map<int, std::string> files;
  std::vector<Row> rows;
};

LineTable ReadLineTable(std::string_view section);

}  // namespace warptune::emulator
