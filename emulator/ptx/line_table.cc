#include "emulator/ptx/line_table.h"

#include "emulator/ptx/byte_reader.h"

namespace warptune::emulator {
namespace {

enum LineOpcode : uint8_t {
  kLineExtended = 0,
  kLineCopy = 1,
  kLineAdvancePc = 2,
  kLineAdvanceLine = 3,
  kLineSetFile = 4,
  kLineConstAddPc = 8,
  kLineFixedAdvancePc = 9,
};

enum ExtendedLineOpcode : uint8_t {
  kLineEndSequence = 1,
  kLineSetAddress = 2,
  kLineInlinedCall = 0x90,
};

class LineProgram {
 public:
  LineProgram(std::string_view section, LineTable& table) : section_(section), table_(table) {}

  void Run(ByteReader unit) {
    unit.Read<uint16_t>();  // The version: ptxas writes 2.
    ReadHeader(ByteReader(unit.Bytes(unit.Read<uint32_t>())));
    while (!unit.empty()) Step(unit);
  }

 private:
  void ReadHeader(ByteReader header) {
    address_step_ = header.Read<uint8_t>();
    header.Read<uint8_t>();
    line_base_ = header.Read<int8_t>();  // NOLINT(bugprone-signed-char-misuse): it is signed.
    line_range_ = header.Read<uint8_t>();
    first_special_ = header.Read<uint8_t>();
    if (line_range_ == 0) Fail(Status::kInvalidImage, "the cubin's line table is malformed");
    argument_counts_ = header.Bytes(first_special_ - 1);
    std::vector<std::string> directories{""};
    for (std::string_view name; !(name = header.String()).empty();) {
      directories.push_back(std::string(name) + "/");
    }
    for (std::string_view name; !(name = header.String()).empty();) {
      const uint64_t directory = header.Leb128();
      header.Leb128();
      header.Leb128();
      const int index = table_.files.size() + 1;
      table_.files[index] = directories[directory < directories.size() ? directory : 0];
      table_.files[index] += name;
    }
  }

  void Step(ByteReader& unit) {
    const int opcode = unit.Read<uint8_t>();
    if (opcode >= first_special_) {
      row_.address += (opcode - first_special_) / line_range_ * address_step_;
      row_.line += line_base_ + (opcode - first_special_) % line_range_;
      table_.rows.push_back(row_);
      return;
    }
    switch (opcode) {
      case kLineExtended:
        StepExtended(ByteReader(unit.Bytes(unit.Leb128())));
        break;
      case kLineCopy:
        table_.rows.push_back(row_);
        break;
      case kLineAdvancePc:
        row_.address += unit.Leb128() * address_step_;
        break;
      case kLineAdvanceLine:
        row_.line += unit.Leb128(true);
        break;
      case kLineSetFile:
        row_.file = unit.Leb128();
        break;
      case kLineConstAddPc:
        row_.address += (255 - first_special_) / line_range_ * address_step_;
        break;
      case kLineFixedAdvancePc:
        row_.address += unit.Read<uint16_t>();
        break;
      default:
        for (int i = 0; i < argument_counts_[opcode - 1]; ++i) unit.Leb128();
    }
  }

  void StepExtended(ByteReader operation) {
    const auto opcode = operation.Read<uint8_t>();
    if (opcode == kLineEndSequence) {
      row_ = {};
      first_row_ = table_.rows.size();
    } else if (opcode == kLineSetAddress) {
      row_.sequence = operation.position() - section_.data();
      row_.address = 0;
    } else if (opcode == kLineInlinedCall) {
      // The caller's row, counted from 1 within the sequence. Zero ends the inlined code.
      const uint64_t caller = operation.Leb128();
      const bool known = caller != 0 && caller <= table_.rows.size() - first_row_;
      row_.inlined_at = known ? static_cast<int>(first_row_ + caller - 1) : -1;
    }
  }

  std::string_view section_;
  LineTable& table_;
  LineTable::Row row_;
  size_t first_row_ = table_.rows.size();
  int address_step_ = 1, line_base_ = 0, line_range_ = 1, first_special_ = 1;
  std::string_view argument_counts_;
};

}  // namespace

LineTable ReadLineTable(std::string_view section) {
  LineTable table;
  for (ByteReader units(section); !units.empty();) {
    LineProgram(section, table).Run(ByteReader(units.Bytes(units.Read<uint32_t>())));
  }
  return table;
}

}  // namespace warptune::emulator
