#include "emulator/ptx/cubin.h"

#include <elf.h>

#include <algorithm>

#include "emulator/ptx/byte_reader.h"
#include "emulator/ptx/line_table.h"
#include "emulator/ptx/parser.h"
#include "emulator/ptx/source_lines.h"

namespace warptune::emulator {
namespace {

class ElfImage {
 public:
  explicit ElfImage(const char* image) {
    const auto header = ByteReader({image, sizeof(Elf64_Ehdr)}).Read<Elf64_Ehdr>();
    if (header.e_machine != EM_CUDA || header.e_shstrndx >= header.e_shnum) {
      Fail(Status::kInvalidImage, "the image is an ELF file, but not a cubin");
    }
    ByteReader reader({image + header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)});
    std::vector<Elf64_Shdr> sections;
    while (!reader.empty()) sections.push_back(reader.Read<Elf64_Shdr>());
    const auto contents = [image](const Elf64_Shdr& section) {
      return std::string_view(image + section.sh_offset, section.sh_size);
    };
    for (const Elf64_Shdr& section : sections) {
      if (section.sh_type == SHT_NOBITS) continue;
      ByteReader names(contents(sections[header.e_shstrndx]));
      names.Bytes(section.sh_name);
      sections_[std::string(names.String())] = contents(section);
    }
  }

  // Empty if there is none.
  std::string_view Section(const std::string& name) const {
    const auto found = sections_.find(name);
    return found == sections_.end() ? std::string_view() : found->second;
  }

  std::string_view SymbolName(uint64_t index) const {
    ByteReader symbols(Section(".symtab"));
    symbols.Bytes(index * sizeof(Elf64_Sym));
    ByteReader names(Section(".strtab"));
    names.Bytes(symbols.Read<Elf64_Sym>().st_name);
    return names.String();
  }

  // The symbol that each relocated offset of a section refers to.
  std::map<uint64_t, uint64_t> Relocations(const std::string& section) const {
    std::map<uint64_t, uint64_t> symbols;
    for (const bool addends : {false, true}) {
      for (ByteReader reader(Section((addends ? ".rela" : ".rel") + section)); !reader.empty();) {
        const auto relocation = reader.Read<Elf64_Rel>();
        if (addends) reader.Read<Elf64_Sxword>();
        symbols[relocation.r_offset] = ELF64_R_SYM(relocation.r_info);
      }
    }
    return symbols;
  }

 private:
  std::map<std::string, std::string_view> sections_;
};

// Each row's address is relative to a function, which the table's relocations name.
LineTable ReadLines(const ElfImage& elf, const std::string& section) {
  LineTable table = ReadLineTable(elf.Section(section));
  std::map<uint64_t, uint64_t> symbols = elf.Relocations(section);
  for (LineTable::Row& row : table.rows) row.sequence = symbols[row.sequence];
  return table;
}

void AssignRegisterCounts(const ElfImage& elf, std::vector<Function>& functions) {
  constexpr uint8_t kSizedFormat = 4;
  constexpr uint8_t kRegisterCount = 0x2f;
  for (ByteReader info(elf.Section(".nv.info")); !info.empty();) {
    const auto format = info.Read<uint8_t>();
    const auto attribute = info.Read<uint8_t>();
    const auto size = info.Read<uint16_t>();
    if (format != kSizedFormat) continue;
    ByteReader value(info.Bytes(size));
    if (attribute != kRegisterCount) continue;
    const std::string_view name = elf.SymbolName(value.Read<uint32_t>());
    const auto function = std::ranges::find(functions, name, &Function::name);
    if (function != functions.end()) function->registers_per_thread = value.Read<uint32_t>();
  }
}

}  // namespace

bool IsCubin(const char* image) { return std::strncmp(image, ELFMAG, SELFMAG) == 0; }

Syntax ParseCubin(const char* image) {
  const ElfImage elf(image);
  std::string text(elf.Section(".nv_debug_ptx_txt"));
  if (text.empty()) {
    Fail(Status::kNoBinaryForGpu, "the cubin carries no PTX to emulate: compile with -lineinfo");
  }
  std::ranges::replace(text, '\0', '\n');
  Syntax syntax;
  try {
    syntax = ParsePtx(text);
  } catch (const Error& error) {
    Fail(Status::kNotSupported, "the emulator cannot run this module: %s", error.what());
  }
  syntax.assembled = true;
  RecoverSourceLines(ReadLines(elf, ".debug_line"), ReadLines(elf, ".nv_debug_line_sass"), syntax);
  AssignRegisterCounts(elf, syntax.functions);
  return syntax;
}

}  // namespace warptune::emulator
