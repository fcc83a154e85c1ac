#include "core/serialize/wire/census.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/strings/ascii.h"
#include "core/serialize/wire/coding.h"
#include "core/serialize/wire/saved_model.pb.h"

namespace tfn {
namespace {

namespace pb = google::protobuf;

// A parsed graph of small nodes takes about ten times the bytes of its file.
constexpr int64_t kUsualGrowth = 16;
// About what the parser keeps for a string, or for a field that it lacks.
constexpr int64_t kFieldBytes = 32;

class Tally {
 public:
  Tally(std::string_view file, const LoadLimits& limits)
      : limits_(limits),
        room_(kUsualGrowth * std::ssize(file) + limits.max_expanded_bytes) {}

  // Whether all still fits.
  bool Add(int64_t bytes, bool is_node = false) {
    room_ -= bytes;
    nodes_ += is_node;
    return room_ >= 0 && nodes_ <= limits_.max_nodes;
  }

  absl::Status Verdict() const {
    if (nodes_ > limits_.max_nodes) {
      return PastLimit("it has too many nodes", "max_nodes", limits_.max_nodes);
    }
    if (room_ >= 0) return absl::OkStatus();
    return PastLimit("it is a great many tiny messages", "max_expanded_bytes",
                     limits_.max_expanded_bytes);
  }

 private:
  const LoadLimits& limits_;
  int64_t room_;
  int64_t nodes_ = 0;
};

// What the walk needs of a type of message, in a form that is quick to look up.
struct Layout {
  int64_t bytes = 0;
  bool is_node = false;
  std::vector<const Layout*> fields;  // By number. Null unless it is a message.
};

const Layout& LayoutOf(
    const pb::Descriptor& type,
    absl::node_hash_map<const pb::Descriptor*, Layout>& known) {
  const auto [entry, is_new] = known.try_emplace(&type);
  Layout& layout = entry->second;
  if (!is_new) return layout;
  layout.bytes = static_cast<int64_t>(pb::MessageFactory::generated_factory()
                                          ->GetPrototype(&type)
                                          ->SpaceUsedLong());
  layout.is_node = &type == wire::NodeDef::descriptor() ||
                   &type == wire::SavedObjectDef::descriptor() ||
                   &type == wire::TrackableObjectGraph::Object::descriptor();
  for (int i = 0; i < type.field_count(); ++i) {
    const pb::FieldDescriptor& field = *type.field(i);
    if (field.message_type() == nullptr) continue;
    layout.fields.resize(
        std::max<size_t>(layout.fields.size(), field.number() + 1));
    layout.fields[field.number()] = &LayoutOf(*field.message_type(), known);
  }
  return layout;
}

// False once the count is past a limit, or the parser is sure to give up.
bool Count(std::string_view bytes, const Layout& layout, int depth,
           Tally& tally) {
  if (depth > kMaxMessageDepth || !tally.Add(layout.bytes, layout.is_node)) {
    return false;
  }
  while (!bytes.empty()) {
    const std::optional<WireField> field = TakeField(bytes);
    if (!field) return false;
    const Layout* const inner =
        field->has_length && field->number < layout.fields.size()
            ? layout.fields[field->number]
            : nullptr;
    if (inner != nullptr ? !Count(field->bytes, *inner, depth + 1, tally)
                         : !tally.Add(kFieldBytes)) {
      return false;
    }
  }
  return true;
}

// Removes the rest of a string that `quote` began.
void SkipString(std::string_view& text, char quote) {
  size_t end = 0;
  while (end < text.size() && text[end] != quote) {
    end += text[end] == '\\' ? 2 : 1;
  }
  text.remove_prefix(std::min(end + 1, text.size()));
}

}  // namespace

absl::Status CheckBinaryFits(std::string_view bytes, const pb::Descriptor& type,
                             const LoadLimits& limits) {
  absl::node_hash_map<const pb::Descriptor*, Layout> layouts;
  Tally tally(bytes, limits);
  Count(bytes, LayoutOf(type, layouts), 0, tally);
  return tally.Verdict();
}

absl::Status CheckTextFits(std::string_view text, const LoadLimits& limits) {
  constexpr int64_t kMessageBytes = 128;  // More than most types take.
  const auto is_in_word = [](char c) {
    return absl::ascii_isalnum(c) || c == '_';
  };
  Tally tally(text, limits);
  // At each depth, whether the last word named a field of nodes.
  std::array<bool, kMaxMessageDepth + 2> names_nodes = {};
  size_t depth = 0;
  while (!text.empty() && depth + 1 < names_nodes.size()) {
    const char c = text[0];
    if (is_in_word(c)) {
      const std::string_view word(text.begin(),
                                  std::ranges::find_if_not(text, is_in_word));
      names_nodes[depth] =
          word == "node" || word == "node_def" || word == "nodes";
      text.remove_prefix(word.size());
      continue;
    }
    text.remove_prefix(1);
    if (c == '#') {
      text.remove_prefix(std::min(text.find('\n'), text.size()));
    } else if (c == '"' || c == '\'') {
      SkipString(text, c);
    } else if (c == '{' || c == '<') {
      if (!tally.Add(kMessageBytes, names_nodes[depth++])) break;
    } else if ((c == '}' || c == '>') && depth > 0) {
      --depth;
    }
  }
  return tally.Verdict();
}

}  // namespace tfn
