#pragma once

#include <span>
#include <string_view>

namespace warptune {

struct BuiltinFile {
  std::string_view path;  // from templates/, such as "gemm/template.toml"
  std::string_view contents;
};

// This folder's files. They are linked into the program, so it works wherever it is moved.
std::span<const BuiltinFile> BuiltinFiles();

}  // namespace warptune
