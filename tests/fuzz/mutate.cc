#include <array>
#include <cmath>
#include <random>

#include "tests/fuzz/target.h"
#include "warptune/v1/fleet.pb.h"

namespace warptune::fuzz {
namespace {

using Field = google::protobuf::FieldDescriptor;
using google::protobuf::Message;

void GatherMessages(Message& message, std::vector<Message*>& all) {
  all.push_back(&message);
  const auto& access = *message.GetReflection();
  std::vector<const Field*> fields;
  access.ListFields(message, &fields);
  for (const Field* field : fields) {
    if (field->cpp_type() != Field::CPPTYPE_MESSAGE) continue;
    if (!field->is_repeated()) {
      GatherMessages(*access.MutableMessage(&message, field), all);
      continue;
    }
    for (int i = 0; i < access.FieldSize(message, field); ++i) {
      GatherMessages(*access.MutableRepeatedMessage(&message, field, i), all);
    }
  }
}

std::string MutatedText(std::string text) {
  const size_t size = text.size();
  text.resize(size + 16);
  text.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(text.data()), size, text.size()));
  return text;
}

void MutateList(Message& message, const Field* field, size_t choice) {
  const auto& access = *message.GetReflection();
  const int size = access.FieldSize(message, field);
  const int index = size == 0 ? 0 : static_cast<int>(choice / 2 % size);
  if (size > 0 && choice % 2 == 0) {
    access.SwapElements(&message, field, index, size - 1);
    access.RemoveLast(&message, field);
  } else if (field->cpp_type() == Field::CPPTYPE_MESSAGE) {
    Message& added = *access.AddMessage(&message, field);
    if (size > 0) added.CopyFrom(access.GetRepeatedMessage(message, field, index));
  } else if (field->cpp_type() == Field::CPPTYPE_STRING) {
    access.AddString(&message, field,
                     MutatedText(size > 0 ? access.GetRepeatedString(message, field, index) : ""));
  } else if (field->cpp_type() == Field::CPPTYPE_UINT32) {
    access.AddUInt32(&message, field, choice % 64);
  }
}

void MutateSingle(Message& message, const Field* field, size_t choice) {
  constexpr std::array<int64_t, 8> kIntegers = {1, 2, 3, 17, -1, INT32_MAX, INT64_MAX, INT64_MIN};
  constexpr std::array<double, 6> kReals = {1, -1, 1e-320, 1e308, INFINITY, NAN};
  const int64_t integer = kIntegers[choice % kIntegers.size()];
  const auto& access = *message.GetReflection();
  switch (field->cpp_type()) {
    case Field::CPPTYPE_INT32:
      return access.SetInt32(&message, field, static_cast<int32_t>(integer));
    case Field::CPPTYPE_UINT32:
      return access.SetUInt32(&message, field, static_cast<uint32_t>(integer));
    case Field::CPPTYPE_INT64:
      return access.SetInt64(&message, field, integer);
    case Field::CPPTYPE_UINT64:
      return access.SetUInt64(&message, field, integer);
    case Field::CPPTYPE_DOUBLE:
      return access.SetDouble(&message, field, kReals[choice % kReals.size()]);
    case Field::CPPTYPE_FLOAT:
      return access.SetFloat(&message, field, static_cast<float>(integer));
    case Field::CPPTYPE_BOOL:
      return access.SetBool(&message, field, true);
    case Field::CPPTYPE_ENUM:  // The last is none of its values.
      return access.SetEnumValue(&message, field, choice % (field->enum_type()->value_count() + 1));
    case Field::CPPTYPE_STRING:
      return access.SetString(&message, field, MutatedText(access.GetString(message, field)));
    case Field::CPPTYPE_MESSAGE:
      access.MutableMessage(&message, field);
  }
}

// To a page, a fact is only bytes. Returns whether `message` is a page that had one to change.
bool MutateFactIn(Message& message, std::minstd_rand& random) {
  auto* page = google::protobuf::DynamicCastToGenerated<v1::Page>(&message);
  if (page == nullptr || page->groups().empty()) return false;
  auto& bodies =
      *page->mutable_groups(static_cast<int>(random() % page->groups_size()))->mutable_facts();
  if (bodies.empty()) return false;
  std::string& body = bodies[static_cast<int>(random() % bodies.size())];
  v1::Fact fact;
  if (!fact.ParseFromString(body)) return false;
  Mutate(fact, random());
  return fact.SerializeToString(&body);
}

}  // namespace

void Mutate(Message& message, unsigned seed) {
  std::minstd_rand random(seed);
  if (random() % 2 == 0 && MutateFactIn(message, random)) return;
  std::vector<Message*> all;
  GatherMessages(message, all);
  Message& part = *all[random() % all.size()];
  const int fields = part.GetDescriptor()->field_count();
  if (fields == 0) return;
  const Field* field = part.GetDescriptor()->field(static_cast<int>(random() % fields));
  if (random() % 4 == 0) {
    part.GetReflection()->ClearField(&part, field);
  } else {
    (field->is_repeated() ? MutateList : MutateSingle)(part, field, random());
  }
}

}  // namespace warptune::fuzz
