#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/runtime/inspect/profile_report.h"
#include "core/runtime/inspect/text.h"

namespace tfn {
namespace {

constexpr size_t kLongestName = 100;
constexpr size_t kMostParts = 4;

// Of some items.
struct Sum {
  void Add(const Profile::Item& item) {
    count += item.count;
    ns += item.own_ns;
  }

  std::string name;
  int64_t count = 0;
  int64_t ns = 0;
};
using Sums = std::map<std::string, Sum>;

void Add(const std::string& name, const Profile::Item& item, Sums& sums) {
  sums.try_emplace(name, Sum{name}).first->second.Add(item);
}

// The dearest first. Those after `rows` become one.
std::vector<Sum> Ranked(const Sums& sums, size_t rows) {
  std::vector<Sum> ranked;
  ranked.reserve(sums.size());
  for (const auto& [name, sum] : sums) ranked.push_back(sum);
  std::ranges::stable_sort(ranked, std::greater(), &Sum::ns);
  if (ranked.size() <= rows) return ranked;
  Sum rest = {absl::StrCat("(", ranked.size() - rows, " more)")};
  for (; ranked.size() > rows; ranked.pop_back()) {
    rest.count += ranked.back().count;
    rest.ns += ranked.back().ns;
  }
  ranked.push_back(rest);
  return ranked;
}

std::string Time(int64_t ns) {
  constexpr size_t kWidth = 10;
  const std::string text = DurationText(static_cast<double>(ns) / 1e9);
  const size_t width = text.size() - (text.ends_with("µs") ? 1 : 0);
  return std::string(kWidth - std::min(width, kWidth), ' ') + text;
}

// What to call an item among the others of its line.
std::string PartOf(const Profile::Item& item) {
  if (item.work == Work::kKernel || item.work == Work::kHost) {
    return item.origin.op.empty() ? Printable(item.name, kLongestName)
                                  : std::string(item.origin.op);
  }
  return absl::StrCat(NameOf(item.work), " ",
                      Printable(item.name, kLongestName));
}

class Table {
 public:
  Table(const Profile& profile, size_t rows) : profile_(profile), rows_(rows) {
    for (const Profile::Item& item : profile.items) {
      if (item.work != Work::kMark) total_ns_ += item.own_ns;
      if (const char* const file = item.origin.source.file) {
        paths_[BaseName(file)].insert(file);
      }
    }
  }

  std::string Text() && {
    out_ = absl::StrCat(
        "Profile of ",
        DurationText(static_cast<double>(profile_.duration_ns) / 1e9),
        ", with ", DurationText(static_cast<double>(total_ns_) / 1e9),
        " of work\n");
    if (profile_.dropped > 0) {
      absl::StrAppend(&out_, "The timeline was full, and lacks ",
                      profile_.dropped, " events. These sums have all.\n");
    }
    AppendByKernel();
    AppendByLine();
    AppendMarks();
    return std::move(out_);
  }

 private:
  struct Line {
    Sums parts;
    Sums nodes;  // Those that have names, as all of a loaded model do.
  };

  std::string TimeAndShare(int64_t ns) const {
    return absl::StrFormat("%s %5.1f%%", Time(ns),
                           100 * static_cast<double>(ns) /
                               std::max(static_cast<double>(total_ns_), 1.0));
  }

  static std::string CountAndEach(const Sum& sum) {
    return absl::StrFormat("%8d %s", sum.count, Time(sum.ns / sum.count));
  }

  // Without its folder, unless another file has the same name.
  std::string Place(SourceLine source) const {
    if (source.file == nullptr) return "(no line)";
    if (source.line == 0) return Printable(source.file);
    const std::string_view name = BaseName(source.file);
    return absl::StrCat(
        Printable(paths_.at(name).size() > 1 ? source.file : name), ":",
        source.line);
  }

  void AppendByKernel() {
    Sums sums;
    for (const Profile::Item& item : profile_.items) {
      if (item.work == Work::kMark) continue;
      const std::string_view where =
          item.work == Work::kKernel
              ? absl::StripPrefix(item.device, "/device:")
              : NameOf(item.work);
      Add(absl::StrFormat("%-8s  %s", where,
                          Printable(item.name, kLongestName)),
          item, sums);
    }
    if (sums.empty()) return;
    out_ +=
        "\nBy kernel\n      time  share    count       each  where     what\n";
    for (const Sum& sum : Ranked(sums, rows_)) {
      absl::StrAppend(&out_, TimeAndShare(sum.ns), " ", CountAndEach(sum), "  ",
                      sum.name, "\n");
    }
  }

  void AppendByLine() {
    Sums sums;
    std::map<std::string, Line> lines;
    size_t width = 0;
    for (const Profile::Item& item : profile_.items) {
      if (item.work == Work::kMark) continue;
      const std::string place = Place(item.origin.source);
      width = std::max(width, place.size());
      Add(place, item, sums);
      Add(PartOf(item), item, lines[place].parts);
      if (item.origin.name.empty()) continue;
      Add(absl::StrCat(item.origin.op, " `",
                       Printable(item.origin.name, kLongestName), "`"),
          item, lines[place].nodes);
    }
    if (sums.empty()) return;
    absl::StrAppendFormat(&out_,
                          "\nBy source line\n      time  share  %-*s  what\n",
                          width, "line");
    const auto name_of = [](std::string* out, const Sum& sum) {
      *out += sum.name;
    };
    for (const Sum& sum : Ranked(sums, rows_)) {
      const Line& line = lines[sum.name];
      absl::StrAppendFormat(
          &out_, "%s  %-*s  %s", TimeAndShare(sum.ns), width, sum.name,
          absl::StrJoin(Ranked(line.parts, kMostParts), ", ", name_of));
      absl::StripTrailingAsciiWhitespace(&out_);
      out_ += "\n";
      for (const Sum& node : Ranked(line.nodes, rows_)) {
        absl::StrAppend(&out_, TimeAndShare(node.ns), "    ", node.name, "\n");
      }
    }
  }

  void AppendMarks() {
    Sums sums;
    for (const Profile::Item& item : profile_.items) {
      if (item.work != Work::kMark) continue;
      Add(Printable(item.name, kLongestName), item, sums);
    }
    if (sums.empty()) return;
    out_ += "\nMarks\n      time    count       each  name\n";
    for (const Sum& sum : Ranked(sums, rows_)) {
      absl::StrAppend(&out_, Time(sum.ns), " ", CountAndEach(sum), "  ",
                      sum.name, "\n");
    }
  }

  const Profile& profile_;
  const size_t rows_;
  int64_t total_ns_ = 0;
  std::map<std::string_view, std::set<std::string_view>> paths_;  // By name.
  std::string out_;
};

}  // namespace

std::string ProfileTable(const Profile& profile, size_t rows) {
  return Table(profile, rows).Text();
}

}  // namespace tfn
