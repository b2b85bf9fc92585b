#include "tuner/manifest/array_file.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <numeric>

#include "base/text.h"

namespace warptune {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY", kZipMagic = "PK\3\4";
constexpr size_t kMaxNpyHeaderBytes = 1 << 16;

// What follows the key in the header, which is a Python dict. Empty if the key is missing.
std::string_view HeaderValue(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  return colon == std::string_view::npos ? "" : Trim(header.substr(colon + 1));
}

// "float32" for "<f4". The types of ml_dtypes are saved as raw bytes, or as a float of one.
std::string NumPyName(const std::string& descr) {
  const int64_t bits = 8 * std::clamp<int64_t>(ParseInteger(descr.substr(2)).value_or(0), 0, 1024);
  switch (descr[1]) {
    case 'b':
      return "bool";
    case 'i':
      return fmt::format("int{}", bits);
    case 'u':
      return fmt::format("uint{}", bits);
    case 'f':
      return fmt::format("float{}", bits);
    case 'c':
      return fmt::format("complex{}", bits);
    case 'V':
      return fmt::format("void{}", bits);
    case 'O':
      return "Python objects";
    default:
      return "'" + Printable(descr, 20) + "'";
  }
}

bool NamesDType(const std::string& numpy_name, const DType& dtype) {
  if (dtype.name == "bf16") return numpy_name == "void16";
  if (dtype.is_float() && dtype.bytes == 1) {
    return numpy_name == (dtype.name == "f8e5m2" ? "float8" : "void8");
  }
  return FindDType(numpy_name) == &dtype;
}

std::vector<int64_t> WithoutUnitAxes(std::vector<int64_t> dims) {
  std::erase(dims, 1);
  return dims;
}

double ElementsIn(const std::vector<int64_t>& dims) {
  return std::accumulate(dims.begin(), dims.end(), 1.0, std::multiplies());
}

}  // namespace

ArrayFile::ArrayFile(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  bytes_ = fs::file_size(path_, error);
  if (error) throw InvalidInput("cannot read {}: {}", path_.native(), error.message());
  std::ifstream file(path_, std::ios::binary);
  if (!file) throw InvalidInput("cannot read {}: {}", path_.native(), std::strerror(errno));
  std::string start(kMaxNpyHeaderBytes, '\0');
  start.resize(file.read(start.data(), std::ssize(start)).gcount());

  const std::string extension = Lower(path_.extension().native());
  const bool named_npy = extension == ".npy", is_npy = start.starts_with(kNpyMagic);
  if (start.starts_with(kZipMagic) && (named_npy || extension == ".npz")) {
    throw InvalidInput("{} is an archive; save the one array with numpy.save", path_.native());
  }
  if (named_npy != is_npy) {
    throw InvalidInput(fmt::runtime(is_npy ? "{} has NumPy's format, so its name must end in .npy"
                                           : "{} was not written by numpy.save; if it holds raw "
                                             "elements, give it another extension"),
                       path_.native());
  }
  if (is_npy) ReadHeader(start);
}

void ArrayFile::ReadHeader(const std::string& start) {
  const auto demand = [&](bool holds) {
    if (!holds) throw InvalidInput("{} has a damaged header", path_.native());
  };
  constexpr size_t kLengthOffset = 8;
  demand(start.size() > kLengthOffset + sizeof(uint32_t));
  const int version = static_cast<unsigned char>(start[kNpyMagic.size()]);
  if (version < 1 || version > 3) {
    throw InvalidInput("{} has version {} of NumPy's format; 1 to 3 can be read", path_.native(),
                       version);
  }
  const size_t length_bytes = version == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, &start[kLengthOffset], length_bytes);
  offset_ = kLengthOffset + length_bytes + length;
  demand(offset_ <= start.size());
  bytes_ -= std::min(offset_, bytes_);

  const std::string_view header = std::string_view(start).substr(offset_ - length, length);
  const std::string_view descr = HeaderValue(header, "descr"), shape = HeaderValue(header, "shape");
  const std::string_view order = HeaderValue(header, "fortran_order");
  if (descr.starts_with('[')) {
    throw InvalidInput("{} holds records; save each field as an array of its own", path_.native());
  }
  demand(!descr.empty() && shape.starts_with('(') && shape.find(')') != std::string_view::npos);
  descr_ = descr.substr(1, descr.find(descr[0], 1) - 1);
  fortran_order_ = order.starts_with("True");
  demand(descr_.size() >= 2 && (fortran_order_ || order.starts_with("False")));
  // Python 2 wrote an L after each size.
  for (const std::string& size : Split(shape.substr(0, shape.find(')')), "(,L")) {
    demand(dims_.emplace_back(ParseInteger(size).value_or(-1)) >= 0);
  }
}

std::optional<std::string> ArrayFile::Mismatch(const BufferLayout& buffer,
                                               const std::string& name) const {
  const DType& dtype = *buffer.dtype;
  const std::string& file = path_.native();
  const std::string wanted = fmt::format("{} [{}]", dtype.name, fmt::join(buffer.dims, ", "));
  const double bytes = ElementsIn(buffer.dims) * dtype.bytes;
  if (descr_.empty()) {
    if (static_cast<double>(bytes_) == bytes) return std::nullopt;
    return fmt::format("{} has {} bytes, and '{}' is {}, which takes {:.0f}", file, bytes_, name,
                       wanted, bytes);
  }
  if (!NamesDType(NumPyName(descr_), dtype)) {
    return fmt::format("{} holds {}, and '{}' is {}; convert it with astype before you save it",
                       file, NumPyName(descr_), name, dtype.name);
  }
  const std::vector<int64_t> theirs = WithoutUnitAxes(dims_), ours = WithoutUnitAxes(buffer.dims);
  const bool flat = theirs.size() == 1 || ours.size() == 1;
  if (flat ? ElementsIn(theirs) != ElementsIn(ours) : theirs != ours) {
    return fmt::format("{} has the shape [{}], and '{}' is {}", file, fmt::join(dims_, ", "), name,
                       wanted);
  }
  if (static_cast<double>(bytes_) < bytes) return file + " ends before its last element";
  return std::nullopt;
}

BufferLayout ArrayFile::InFileOrder(BufferLayout buffer) const {
  if (!fortran_order_ || WithoutUnitAxes(dims_).size() < 2) return buffer;
  if (WithoutUnitAxes(buffer.dims).size() == 1) {
    const auto axis = std::ranges::max_element(buffer.dims) - buffer.dims.begin();
    buffer.strides.assign(dims_.size(), int64_t{buffer.strides[axis]});
    buffer.dims = dims_;
    for (size_t i = dims_.size() - 1; i > 0; --i) {
      buffer.strides[i - 1] = buffer.strides[i] * dims_[i];
    }
  }
  std::ranges::reverse(buffer.dims);
  std::ranges::reverse(buffer.strides);
  return buffer;
}

}  // namespace warptune
