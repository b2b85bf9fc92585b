#include "tuner/manifest/source/macros.h"

namespace warptune::source {

void Macros::Add(const TokenizedFile& file) {
  for (const Directive& directive : file.directives) {
    if (directive.name != "define" || directive.tokens.empty()) continue;
    bodies_.emplace(directive.tokens[0].text, Tokens(directive.tokens).subspan(1));
  }
}

std::vector<Tokens> Macros::BodiesOf(std::string_view name) const {
  std::vector<Tokens> bodies;
  for (auto [at, end] = bodies_.equal_range(name); at != end; ++at) bodies.push_back(at->second);
  return bodies;
}

Words Macros::Yielding(const std::function<bool(const Token&)>& test) const {
  std::multimap<std::string_view, std::string_view> users;
  std::vector<std::string_view> pending;
  for (const auto& [name, body] : bodies_) {
    for (const Token& token : body) {
      if (test(token)) pending.push_back(name);
      if (token.is_word() && Has(token.text)) users.emplace(token.text, name);
    }
  }
  Words found;
  while (!pending.empty()) {
    const std::string_view name = pending.back();
    pending.pop_back();
    if (!found.insert(name).second) continue;
    for (auto [at, end] = users.equal_range(name); at != end; ++at) pending.push_back(at->second);
  }
  return found;
}

}  // namespace warptune::source
