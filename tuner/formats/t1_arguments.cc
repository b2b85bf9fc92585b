#include "tuner/formats/t1_arguments.h"

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "tuner/formats/t1_contents.h"

namespace warptune {
namespace {

struct T1Type {
  const DType* dtype;
  int64_t width = 1;  // 4 for float4

  int64_t bytes() const { return dtype->bytes * width; }
};

// T1's "float16" is sixteen floats, which CUDA has no type for, so most who write it mean a half.
T1Type ReadT1Type(const Field& argument) {
  const Field field = argument.Require("Type");
  const std::string name = Lower(field.Text());
  const bool is_wide = name == "float16" && argument.Text("TypeSize") == "64";
  if (const DType* dtype = FindDType(name); dtype != nullptr && !is_wide) return {dtype};
  for (const std::string_view element : {"half", "float", "double"}) {
    const auto width = name.starts_with(element) ? ParseInteger(name.substr(element.size())) : 0;
    if (width > 1 && width <= 16) return {FindDType(element), *width};
  }
  throw field.where().Complain(fmt::format("the type '{}' is not supported", field.Text()));
}

// How many elements the argument's file holds.
int64_t CountInFile(const Field& argument, const T1Type& type) {
  const Field source = argument.Require("DataSource");
  const fs::path path = fs::path(source.where().file).parent_path() / source.Text();
  std::error_code error;
  const auto bytes = static_cast<int64_t>(fs::file_size(path, error));
  if (error) throw source.where().Complain("cannot read " + path.native());
  if (bytes == 0 || bytes % type.bytes() != 0) {
    throw source.where().Complain(
        fmt::format("its {} bytes are not elements of {} bytes each", bytes, type.bytes()));
  }
  return bytes / type.bytes();
}

class T1ArgumentWriter {
 public:
  T1ArgumentWriter(const T1Contents& contents, T1Outputs outputs)
      : contents_(contents), translation_(contents.translation), outputs_(outputs) {}

  void Write(const Field& argument, size_t index) {
    translation_.RefuseUnknownKeys(argument,
                                   "Name Type Size TypeSize FillType FillValue DataSource "
                                   "RandomSeed AccessType MemoryType MemType Output Description");
    const std::string name =
        IsIdentifier(argument.Text("Name")) ? argument.Text("Name") : fmt::format("arg{}", index);
    const std::string memory = T1Choice(argument, "MemoryType", "Scalar Vector Local Symbol");
    if (memory == "Local") {
      const Field field = argument.Require("MemoryType");
      throw field.where().Complain("'Local' is not supported; use SharedMemory");
    }
    const T1Type type = ReadT1Type(argument);
    if (const auto size = argument.Find("TypeSize"); size && size->TextAsNumber() != type.bytes()) {
      translation_.Note(*size, fmt::format("is not used; '{}' has {} bytes", argument.Text("Type"),
                                           type.bytes()));
    }
    if (memory == "Scalar" ||
        (memory.empty() && !argument.Find("Size") && !argument.Find("DataSource"))) {
      WriteByValue(argument, name, type);
    } else {
      WriteBuffer(argument, name, type, memory == "Symbol");
    }
    if (memory != "Symbol") passed.push_back(name);
  }

  // Call it once all the arguments are written.
  void WriteAnswer(const Field& reference) {
    const Field target = reference.Require("TargetName");
    const std::string name = target.Text();
    const auto output = std::ranges::find(written_, name, &Output::name);
    if (output == written_.end()) {
      throw target.where().Complain(
          fmt::format("no output is named '{}'; {}", name, Suggest(name, NamesOf(written_))));
    }
    if (output->has_answer) throw target.where().Complain("that output has a reference already");
    DocumentNode table = tables.children[output->position];  // to stay as it is after an error
    contents_.AddAnswer(reference, *output->dtype, output->count, table);
    tables.children[output->position] = std::move(table);
    output->has_answer = true;
  }

  bool has_output() const { return !written_.empty(); }

  bool has_every_answer() const {
    return has_output() && std::ranges::all_of(written_, &Output::has_answer);
  }

  std::string output_dtype() const {
    return std::string(written_.empty() ? "f32" : written_.back().dtype->name);
  }

  DocumentNode tables{DocumentNode::Kind::kArray};
  std::vector<std::string> passed;

 private:
  struct Output {
    std::string name;  // as the T1 file has it
    size_t position;   // among `tables`
    const DType* dtype;
    int64_t count;
    bool has_answer = false;
  };

  static DocumentNode NewTable(const Field& argument, const std::string& name, const T1Type& type) {
    DocumentNode table(DocumentNode::Kind::kTable);
    table.Add("name", name);
    table.Add("dtype", std::string(type.dtype->name), argument.Require("Type").where());
    return table;
  }

  // A vector type becomes a struct of scalars. Its FillValue is that of each, or a list.
  void WriteByValue(const Field& argument, const std::string& name, const T1Type& type) {
    if (const std::string fill = argument.Text("FillType"); !fill.empty() && fill != "Constant") {
      translation_.Refuse(argument.Require("FillType"),
                          fmt::format("a scalar cannot be '{}'", fill));
    }
    const auto given = argument.Find("FillValue");
    if (!given) translation_.Note(argument, "has no FillValue, so it is 0");
    const Location where = given.value_or(argument).where();
    Value::List values;
    for (const Field& item : argument.Items("FillValue")) {
      values.push_back(contents_.constants.Number(item));
    }
    if (!given || values.size() == 1) values.assign(type.width, given ? Value(values[0]) : Value());
    if (std::ssize(values) != type.width) {
      throw where.Complain(fmt::format("expected one number, or a list of {}", type.width));
    }

    std::vector<std::string> members;
    for (const Value& value : values) {
      members.push_back(type.width == 1 ? name : fmt::format("{}_{}", name, members.size()));
      DocumentNode table = NewTable(argument, members.back(), type);
      table.Add("kind", "scalar");
      table.Add("value", value, where);
      tables.Add("", std::move(table), argument.where());
    }
    if (type.width == 1) return;
    // As CUDA aligns them: float3 like a float, and the others to their size, up to 16 bytes.
    const bool packed = std::has_single_bit(values.size());
    DocumentNode table(DocumentNode::Kind::kTable);
    table.Add("name", name);
    table.Add("kind", "struct");
    table.Add("members", members);
    if (packed) table.Add("align", Value(std::min<int64_t>(type.bytes(), 16)));
    tables.Add("", std::move(table), argument.where());
  }

  int64_t Count(const Field& argument, const T1Type& type, bool is_symbol) const {
    if (!argument.Find("Size")) {
      if (Lower(argument.Text("FillType")) == "binaryraw") return CountInFile(argument, type);
      if (is_symbol) return 1;
    }
    return contents_.constants.Size(argument.Require("Size"), outputs_ == T1Outputs::kUnverified);
  }

  void WriteBuffer(const Field& argument, const std::string& name, const T1Type& type,
                   bool is_symbol) {
    const std::string access = T1Choice(argument, "AccessType", "ReadOnly WriteOnly ReadWrite");
    const auto marked = argument.Find("Output");
    const bool constant =
        is_symbol || T1Choice(argument, "MemType", "Constant Global") == "Constant";
    const bool output = (marked && marked->TextAsBoolean()) || (access != "ReadOnly" && !constant);
    const bool filled = argument.Find("FillType") || argument.Find("FillValue");
    // Such kernels often add to their output, or leave a part of it as it was filled.
    const bool all_written = access == "WriteOnly" && !filled && outputs_ == T1Outputs::kVerified;

    const int64_t count = Count(argument, type, is_symbol);
    Value::List dims = {Value(count)};
    if (type.width > 1) dims.emplace_back(type.width);
    DocumentNode table = NewTable(argument, name, type);
    table.Add("kind", !output ? "in" : all_written ? "out" : "inout");
    table.Add("dims", Value(dims), argument.Find("Size").value_or(argument).where());
    if (constant) table.Add("constant", Value(true));
    if (filled) translation_.Attempt([&] { contents_.AddInput(argument, *type.dtype, table); });
    if (output) {
      const int64_t elements = std::min(count, INT64_MAX / type.width) * type.width;
      written_.push_back({argument.Text("Name"), tables.children.size(), type.dtype, elements});
    }
    tables.Add("", std::move(table), argument.where());
  }

  const T1Contents& contents_;
  Translation& translation_;
  T1Outputs outputs_;
  std::vector<Output> written_;
};

}  // namespace

std::vector<std::string> AddT1Arguments(const Field& kernel, const T1Space& space,
                                        const fs::path& folder, T1Outputs outputs,
                                        Translation& translation) {
  const T1Constants constants(kernel, space, translation);
  const T1Contents contents{constants, folder, translation};
  T1ArgumentWriter writer(contents, outputs);
  for (size_t index = 0; const Field& argument : kernel.Items("Arguments")) {
    translation.Attempt([&] { writer.Write(argument, index++); });
  }
  const Field arguments = kernel.Find("Arguments").value_or(kernel);
  if (!writer.has_output()) {
    translation.Refuse(arguments, "the kernel needs an output: a Vector that is not ReadOnly");
  }
  for (const Field& reference : kernel.Items("ReferenceArguments")) {
    if (outputs == T1Outputs::kUnverified) {
      translation.Note(reference, "is not used, since outputs are not compared");
    } else {
      translation.Attempt([&] { writer.WriteAnswer(reference); });
    }
  }

  DocumentNode& manifest = translation.manifest;
  if (outputs == T1Outputs::kUnverified) {
    manifest.Add("reference", "none");
  } else if (!writer.has_every_answer()) {
    manifest.Add("reference", "default");
  }
  manifest.Add("dtypes", std::vector{writer.output_dtype()});
  manifest.Add("argument", std::move(writer.tables), arguments.where());
  return std::move(writer.passed);
}

}  // namespace warptune
