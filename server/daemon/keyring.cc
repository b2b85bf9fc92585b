#include "server/daemon/keyring.h"

#include <fnmatch.h>
#include <openssl/crypto.h>
#include <openssl/pem.h>
#include <openssl/sha.h>

#include <algorithm>
#include <mutex>
#include <sstream>

#include "base/text.h"
#include "tuner/formats/text_file.h"

namespace warptune {
namespace {

constexpr size_t kShortestToken = 16;

bool NameMatches(const std::string& pattern, const std::string& name) {
  return name.find('\0') == std::string::npos && fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

template <class Object>
using PemReader = Object* (*)(BIO*, Object**, pem_password_cb*, void*);

template <class Object>
auto ParsePem(const fs::path& file, const char* what, PemReader<Object> read,
              void (*release)(Object*)) {
  const std::string text = ReadPem(file);
  const std::unique_ptr<BIO, int (*)(BIO*)> input(BIO_new_mem_buf(text.c_str(), -1), BIO_free);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  std::unique_ptr<Object, void (*)(Object*)> object(
      read(input.get(), nullptr, no_password, nullptr), release);
  if (!object) throw InvalidInput("{} holds no {}", file.native(), what);
  return object;
}

}  // namespace

Keyring::Keyring(AccessConfig config) : config_(std::move(config)) {
  if (const std::string fault = Reload(); !fault.empty()) throw InvalidInput("{}", fault);
}

Caller Keyring::Identify(const Proof& proof) const {
  Caller best{config_.anonymous, "anonymous"};
  const auto consider = [&](Caller caller) {
    if (caller.role >= best.role) best = std::move(caller);
  };
  for (const auto& [role, patterns] : config_.certificate_names) {
    for (const std::string& name : proof.certificate_names) {
      const auto matches = [&](const std::string& pattern) { return NameMatches(pattern, name); };
      if (std::ranges::any_of(patterns, matches)) consider({role, "certificate " + name});
    }
  }
  if (!proof.authorization.empty()) consider(Bearer(proof.authorization));
  if (best.role != Role::kNone) return best;
  if (proof.certificate_names.empty()) {
    throw Unauthenticated("the daemon needs a token or a client certificate");
  }
  throw Unauthenticated("the certificate of {} has no role here", Join(proof.certificate_names));
}

Caller Keyring::Bearer(std::string_view authorization) const {
  constexpr std::string_view kScheme = "bearer ";
  if (Lower(authorization.substr(0, kScheme.size())) != kScheme) {
    throw Unauthenticated("the authorization header must be 'Bearer TOKEN'");
  }
  const Fingerprint shown = FingerprintOf(Trim(authorization.substr(kScheme.size())));
  const std::shared_lock lock(mutex_);
  const Token* found = nullptr;
  // Every token is compared in full, so the time taken says nothing of any.
  for (const Token& token : tokens_) {
    if (CRYPTO_memcmp(token.fingerprint.data(), shown.data(), shown.size()) == 0) found = &token;
  }
  if (found == nullptr) throw Unauthenticated("the daemon does not know this token");
  return found->caller;
}

std::string Keyring::Reload() {
  std::vector<Token> tokens;
  std::string fault;
  for (const auto& [role, file] : config_.token_files) {
    try {
      if (!file.empty()) std::ranges::move(ReadTokens(file, role), std::back_inserter(tokens));
    } catch (const Error& error) {
      fault = error.what();
    }
  }
  const std::lock_guard lock(mutex_);
  tokens_ = std::move(tokens);
  return fault;
}

Keyring::Fingerprint Keyring::FingerprintOf(std::string_view token) {
  Fingerprint fingerprint;
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), fingerprint.data());
  return fingerprint;
}

std::vector<Keyring::Token> Keyring::ReadTokens(const fs::path& file, Role role) {
  const std::optional<std::string> bytes = ReadFileUpTo(file, kMaxDocumentBytes);
  if (!bytes) throw InvalidInput("cannot read {}", file.native());
  if (Trim(*bytes).empty()) return {};
  std::istringstream lines(TextFile::Read(file).text);
  std::vector<Token> tokens;
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    const std::string_view token = Trim(line);
    if (token.empty() || token.starts_with('#')) continue;
    if (token.size() < kShortestToken || !IsToken(token)) {
      throw InvalidInput(
          "{}:{}: expected a token of at least {} ASCII characters, alone on its line; "
          "`openssl rand -hex 32` makes one",
          file.native(), number, kShortestToken);
    }
    tokens.push_back(
        {FingerprintOf(token), {role, fmt::format("{} token on line {}", NameOf(role), number)}});
  }
  return tokens;
}

void CheckTlsFiles(const TlsConfig& tls) {
  const auto certificate = [](const fs::path& file) {
    return ParsePem<X509>(file, "certificate", PEM_read_bio_X509, X509_free);
  };
  const auto key = ParsePem<EVP_PKEY>(tls.key_file, "unencrypted private key",
                                      PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (X509_check_private_key(certificate(tls.cert_file).get(), key.get()) != 1) {
    throw InvalidInput("{} is not the key of {}", tls.key_file.native(), tls.cert_file.native());
  }
  if (!tls.client_ca_file.empty()) certificate(tls.client_ca_file);
}

}  // namespace warptune
