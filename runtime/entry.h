#pragma once

#include <set>
#include <string>
#include <string_view>

// How a step's entry is found in a binary. An entry such as `ns::scale<T, BLOCK>` means something
// only to the compiler. So the build adds a function whose name is the entry's label: on the CPU
// the launcher, and on a GPU an empty kernel that has the entry as its template argument.
namespace warptune {

// An identifier that stands for the entry. A plain name stands for itself.
std::string EntryLabel(const std::string& entry);

class EntrySymbols {
 public:
  // Takes a GPU's binary, PTX, or a compiler's log that names every kernel.
  explicit EntrySymbols(std::string_view code);

  // The entry's mangled name; or else its name, as `extern "C"` leaves it.
  std::string Of(const std::string& entry) const;

 private:
  // Empty if there is none.
  std::string StartingWith(const std::string& prefix) const;

  std::set<std::string> mangled_;
};

}  // namespace warptune
