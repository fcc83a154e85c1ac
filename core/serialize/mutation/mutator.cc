#include "core/serialize/mutation/mutator.h"

#include <cmath>
#include <limits>
#include <vector>

namespace tfn {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

struct Contents {
  std::vector<pb::Message*> messages;
  std::vector<std::string> words = {""};
};

void Collect(pb::Message& message, Contents& contents) {
  constexpr size_t kLongestWord = 100;
  contents.messages.push_back(&message);
  const pb::Reflection& r = *message.GetReflection();
  std::vector<const Field*> fields;
  r.ListFields(message, &fields);
  for (const Field* field : fields) {
    const bool many = field->is_repeated();
    for (int i = 0; i < (many ? r.FieldSize(message, field) : 1); ++i) {
      if (field->cpp_type() == Field::CPPTYPE_MESSAGE) {
        Collect(many ? *r.MutableRepeatedMessage(&message, field, i)
                     : *r.MutableMessage(&message, field),
                contents);
      } else if (field->cpp_type() == Field::CPPTYPE_STRING) {
        std::string word = many ? r.GetRepeatedString(message, field, i)
                                : r.GetString(message, field);
        if (word.size() <= kLongestWord) contents.words.push_back(word);
      }
    }
  }
}

// Sets a field, or adds to one that is repeated.
void Put(pb::Message& message, const Field& field, const Contents& contents,
         Mutator& m) {
  const pb::Reflection& r = *message.GetReflection();
  using R = pb::Reflection;
  const auto put = [&](auto set, auto add, auto value) {
    (r.*(field.is_repeated() ? add : set))(&message, &field, value);
  };
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32:
      return put(&R::SetInt32, &R::AddInt32,
                 static_cast<int32_t>(m.OneIn(2) ? m.Below(32) : m.Integer()));
    case Field::CPPTYPE_INT64:
      return put(&R::SetInt64, &R::AddInt64, m.Integer());
    case Field::CPPTYPE_UINT32:
      return put(&R::SetUInt32, &R::AddUInt32,
                 static_cast<uint32_t>(m.Integer()));
    case Field::CPPTYPE_UINT64:
      return put(&R::SetUInt64, &R::AddUInt64,
                 static_cast<uint64_t>(m.Integer()));
    case Field::CPPTYPE_DOUBLE:
      return put(&R::SetDouble, &R::AddDouble, m.Real());
    case Field::CPPTYPE_FLOAT:
      return put(&R::SetFloat, &R::AddFloat, static_cast<float>(m.Real()));
    case Field::CPPTYPE_BOOL:
      return put(&R::SetBool, &R::AddBool, m.OneIn(2));
    case Field::CPPTYPE_ENUM:
      return put(&R::SetEnumValue, &R::AddEnumValue,
                 m.OneIn(8) ? static_cast<int>(m.Integer()) : m.Below(25));
    case Field::CPPTYPE_STRING: {
      std::string word = m.OneOf(contents.words);
      if (m.OneIn(4)) m.Change(word);
      return field.is_repeated() ? r.AddString(&message, &field, word)
                                 : r.SetString(&message, &field, word);
    }
    case Field::CPPTYPE_MESSAGE: {
      std::vector<const pb::Message*> alike;
      for (const pb::Message* other : contents.messages) {
        if (other->GetDescriptor() == field.message_type())
          alike.push_back(other);
      }
      const std::string copy =
          alike.empty() ? "" : m.OneOf(alike)->SerializeAsString();
      pb::Message* const part = field.is_repeated()
                                    ? r.AddMessage(&message, &field)
                                    : r.MutableMessage(&message, &field);
      if (!part->ParseFromString(copy)) part->Clear();
    }
  }
}

}  // namespace

int64_t Mutator::Integer(int64_t old) {
  switch (Below(8)) {
    case 0:
    case 1:
      return static_cast<int64_t>(static_cast<uint64_t>(old) + Below(5) - 2);
    case 2: {
      constexpr int kBits[] = {7,  8,  10, 15, 16, 20, 30, 31,
                               31, 32, 40, 55, 62, 63, 63};
      const uint64_t edge = (uint64_t{1} << OneOf(kBits)) + Below(3) - 1;
      return static_cast<int64_t>(OneIn(3) ? 0 - edge : edge);
    }
    case 3:
      return -Below(5);
    default:
      return Below(OneIn(4) ? 70 : 5);
  }
}

double Mutator::Real() {
  constexpr double kEdges[] = {NAN,   INFINITY, -INFINITY, -0.0,
                               1e-40, 3e38,     -3e38};
  if (OneIn(4)) return OneOf(kEdges);
  return static_cast<double>(Integer()) / (OneIn(2) ? 1 : 4);
}

void Mutator::Change(pb::Message& root) {
  Contents contents;
  Collect(root, contents);
  pb::Message& message = *OneOf(contents.messages);
  const pb::Reflection& r = *message.GetReflection();
  const pb::Descriptor& type = *message.GetDescriptor();
  std::vector<const Field*> present;
  r.ListFields(message, &present);
  const Field& field = present.empty() || OneIn(4)
                           ? *type.field(Below(type.field_count()))
                           : *OneOf(present);
  if (OneIn(8)) return r.ClearField(&message, &field);
  const int size = field.is_repeated() ? r.FieldSize(message, &field) : 0;
  if (size == 0) return Put(message, field, contents, *this);
  // Between them, these insert, replace, remove and reorder.
  if (!OneIn(3)) Put(message, field, contents, *this);
  r.SwapElements(&message, &field, Below(size),
                 r.FieldSize(message, &field) - 1);
  if (!OneIn(3)) r.RemoveLast(&message, &field);
}

}  // namespace tfn
