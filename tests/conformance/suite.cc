#include "tests/conformance/suite.h"

#include <pmmintrin.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "core/runtime/devices.h"
#include "core/runtime/executable.h"
#include "core/tensor/elements.h"
#include "core/tensor/status.h"
#include "core/tensor/tensor_list.h"
#include "tests/conformance/compare.h"
#include "tests/conformance/control.h"
#include "tests/conformance/watched_device.h"

namespace tfn::conformance {
namespace {

using Tensors = std::vector<Tensor>;

constexpr const char* kCancelling = "an endless loop is cancelled";

// Gives the inputs if `give`, and else lends them.
Outcome Run(const Executable& executable, size_t output_count, Tensors& inputs,
            bool give = false) {
  std::vector<Argument> arguments;
  for (Tensor& input : inputs) {
    arguments.push_back(give ? Argument::Give(input) : Argument::Lend(input));
  }
  Tensors outputs(output_count);
  const CancelFlag cancel = 0;
  TFN_RETURN_IF_ERROR(
      executable.Run(arguments, absl::MakeSpan(outputs), cancel));
  for (Tensor& output : outputs) {
    TFN_ASSIGN_OR_RETURN(output, AsHostArray(output));
  }
  return outputs;
}

// While one lives, this thread's subnormal operands and results are zeros.
class FlushScope {
 public:
  explicit FlushScope(bool flushes) {
    if (flushes) _mm_setcsr(old_ | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
  }
  ~FlushScope() { _mm_setcsr(old_); }

 private:
  const unsigned old_ = _mm_getcsr();
};

Outcome RunOnReference(const Program& program, Tensors inputs, bool flushes) {
  const FlushScope scope(flushes);
  TFN_ASSIGN_OR_RETURN(
      const auto executable,
      Executable::Compile(program, {.device = &ReferenceDevice()}));
  return Run(*executable, program.outputs.size(), inputs);
}

// Other contents for an input, that are no harder to compute with.
Tensor Reversed(const Tensor& tensor) {
  Tensor result = Tensor::Allocate(tensor.dtype(), tensor.shape()).value();
  const size_t size = SizeOf(tensor.dtype());
  for (size_t at = 0; at < tensor.bytes(); at += size) {
    std::memcpy(
        static_cast<char*>(result.mutable_raw()) + at,
        static_cast<const char*>(tensor.raw()) + tensor.bytes() - at - size,
        size);
  }
  return result;
}

// One case, in each of the ways that a plugin may meet it.
class Trial {
 public:
  // With `flushes`, the reference computes without subnormal numbers.
  Trial(const Case& given, const Device& device, const Tally& tally,
        bool strict, bool flushes)
      : case_(given),
        device_(device),
        tally_(tally),
        strict_(strict),
        flushes_(flushes) {}

  bool reached_device() const { return reached_device_; }

  absl::Status Check() {
    const int64_t kernels = tally_.kernels;
    TFN_ASSIGN_OR_RETURN(const auto executable, Compile(case_.program));
    reached_device_ = tally_.kernels > kernels;
    if (!reached_device_) return absl::OkStatus();
    want_ = RunOnReference(case_.program, case_.inputs, flushes_);
    if (want_.ok() == case_.fails) {
      return InvalidArgument("the case is at fault: the reference gives ",
                             want_.status().ToString());
    }
    TFN_RETURN_IF_ERROR(Repeatedly(*executable));
    TFN_RETURN_IF_ERROR(Prefixed("with constants", WithConstants(1)));
    TFN_RETURN_IF_ERROR(Prefixed("with only constants", WithConstants(0)));
    TFN_RETURN_IF_ERROR(Prefixed("with weights", WithWeights()));
    return Prefixed("in place", InPlace());
  }

 private:
  absl::StatusOr<std::unique_ptr<Executable>> Compile(
      Program program, std::vector<int32_t> sharing = {}) const {
    return Executable::Compile(
        std::move(program),
        {.device = &device_, .strict = strict_, .sharing = std::move(sharing)});
  }

  Outcome Lend(const Executable& executable, Tensors inputs) const {
    return Run(executable, case_.program.outputs.size(), inputs);
  }

  bool IsArray(size_t input) const {
    return case_.inputs[input].dtype() != DType::kVariant;
  }

  // Copies in the device's memory that nothing else holds.
  absl::StatusOr<Tensors> OwnedInputs() const {
    Tensors copies;
    for (size_t i = 0; i < case_.inputs.size(); ++i) {
      TFN_ASSIGN_OR_RETURN(Tensor copy, AsHostArray(case_.inputs[i]));
      TFN_ASSIGN_OR_RETURN(
          copy, Tensor::Copy(copy.dtype(), copy.shape(), copy.raw()));
      TFN_ASSIGN_OR_RETURN(copy, copy.In(device_.memory()));
      copies.push_back(IsArray(i) ? copy : TensorList::OfRows(copy));
    }
    return copies;
  }

  absl::Status Repeatedly(const Executable& executable) const {
    const Outcome first = Lend(executable, case_.inputs);
    TFN_RETURN_IF_ERROR(Compare(first, want_, case_.tolerance));
    TFN_RETURN_IF_ERROR(
        Prefixed("a second run differs from the first",
                 Compare(Lend(executable, case_.inputs), first, kExact)));

    // Threads that had equal inputs could share scratch space unnoticed.
    std::array<Tensors, 2> inputs = {case_.inputs, case_.inputs};
    for (size_t i = 0; i < case_.inputs.size(); ++i) {
      if (IsArray(i)) inputs[1][i] = Reversed(case_.inputs[i]);
    }
    const std::array<Outcome, 2> alone = {first, Lend(executable, inputs[1])};
    std::array<absl::Status, 2> statuses;
    const auto repeat = [&](size_t t) {
      for (int round = 0; round < 2; ++round) {
        statuses[t].Update(
            Compare(Lend(executable, inputs[t]), alone[t], kExact));
      }
    };
    std::thread other(repeat, 1);
    repeat(0);
    other.join();
    statuses[0].Update(statuses[1]);
    return Prefixed("a concurrent run differs from a lone one", statuses[0]);
  }

  // Makes constants of the arrays from input `first` on.
  absl::Status WithConstants(size_t first) const {
    if (first >= case_.inputs.size()) return absl::OkStatus();
    Program program = case_.program;
    program.inputs.clear();
    Tensors inputs;
    for (size_t i = 0; i < case_.inputs.size(); ++i) {
      const ValueId id = case_.program.inputs[i];
      if (i >= first && IsArray(i)) {
        program.values[id].constant = case_.inputs[i];
      } else {
        program.inputs.push_back(id);
        inputs.push_back(case_.inputs[i]);
      }
    }
    TFN_ASSIGN_OR_RETURN(const auto executable, Compile(std::move(program)));
    return Compare(Lend(*executable, inputs), want_, case_.tolerance);
  }

  // Makes weights of the arrays after the first input, or of a lone input.
  absl::Status WithWeights() const {
    Program program = case_.program;
    std::vector<size_t> weights;
    for (size_t i = program.inputs.size() > 1 ? 1 : 0;
         i < program.inputs.size(); ++i) {
      if (IsArray(i)) weights.push_back(i);
      program.values[program.inputs[i]].weight = IsArray(i);
    }
    if (weights.empty()) return absl::OkStatus();
    TFN_ASSIGN_OR_RETURN(const auto executable, Compile(std::move(program)));
    TFN_ASSIGN_OR_RETURN(Tensors inputs, OwnedInputs());
    for (int round = 0; round < 2; ++round) {
      TFN_RETURN_IF_ERROR(
          Compare(Lend(*executable, inputs), want_, case_.tolerance));
    }
    Tensors changed = case_.inputs;
    for (size_t i : weights) {
      changed[i] = Reversed(changed[i]);
      if (!inputs[i].Reclaim())
        return InvalidArgument("a weight is still held");
      TFN_RETURN_IF_ERROR(CopyBytes(nullptr, changed[i].address(),
                                    inputs[i].memory(), inputs[i].address(),
                                    inputs[i].bytes()));
    }
    const Outcome want = RunOnReference(case_.program, changed, flushes_);
    TFN_RETURN_IF_ERROR(
        Prefixed("after they were rewritten in place",
                 Compare(Lend(*executable, inputs), want, case_.tolerance)));
    return Prefixed(
        "after they were replaced",
        Compare(Lend(*executable, case_.inputs), want_, case_.tolerance));
  }

  // Offers each output the first input of its type, and then the last.
  absl::Status InPlace() const {
    const Program& program = case_.program;
    std::vector<int32_t> tried(program.outputs.size(), -1);
    for (bool backwards : {false, true}) {
      std::vector<int32_t> sharing;
      for (ValueId output : program.outputs) {
        int32_t choice = -1;
        for (int32_t i = 0; i < std::ssize(program.inputs); ++i) {
          if ((choice < 0 || backwards) &&
              std::ranges::count(sharing, i) == 0 &&
              program.type(program.inputs[i]) == program.type(output)) {
            choice = i;
          }
        }
        sharing.push_back(choice);
      }
      if (std::exchange(tried, sharing) == sharing) continue;
      TFN_ASSIGN_OR_RETURN(const auto executable, Compile(program, sharing));
      TFN_ASSIGN_OR_RETURN(Tensors inputs, OwnedInputs());
      TFN_RETURN_IF_ERROR(
          Compare(Run(*executable, sharing.size(), inputs, /*give=*/true),
                  want_, case_.tolerance));
      TFN_RETURN_IF_ERROR(
          Compare(Lend(*executable, case_.inputs), want_, case_.tolerance));
    }
    return absl::OkStatus();
  }

  const Case& case_;
  const Device& device_;
  const Tally& tally_;
  const bool strict_;
  const bool flushes_;
  Outcome want_;
  bool reached_device_ = false;
};

void NotePrimitives(const Program& program,
                    std::bitset<sdk::kPrimitiveLimit>& seen) {
  for (const Instruction& instruction : program.instructions) {
    seen.set(instruction.op);
    for (const Program& region : instruction.regions)
      NotePrimitives(region, seen);
  }
}

// If the device takes a loop that has no end, it must stop when it is told to.
absl::Status CheckCancelling(const Device& device) {
  CaseBuilder c(kCancelling);
  Case loop = c.Finish(While(
      {c.Int(0), c.Floats({8})},
      [](const Terms& v) { return Terms{prim::Equal(v[0], v[0])}; },
      [](const Terms& v) { return Terms{v[0] + 1, v[1] + 1}; }));
  if (device.Claim(loop.program).back() != nullptr) return absl::OkStatus();
  TFN_ASSIGN_OR_RETURN(const auto executable,
                       Executable::Compile(loop.program, {.device = &device}));
  CancelFlag cancel = 0;
  std::thread canceller([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    cancel = 1;
  });
  Tensors outputs(2);
  const absl::Status status = executable->Run(
      {Argument::Lend(loop.inputs[0]), Argument::Lend(loop.inputs[1])},
      absl::MakeSpan(outputs), cancel);
  canceller.join();
  return absl::IsCancelled(status)
             ? absl::OkStatus()
             : InvalidArgument("the run gave \"", status.ToString(), "\"");
}

bool IsSampled(const Case& each, const Options& options) {
  uint32_t hash = 2166136261;  // FNV-1a.
  for (const unsigned char letter : each.name)
    hash = (hash ^ letter) * 16777619;
  return (hash >> 8) % options.sample == options.offset;
}

bool MayFlush(const Device& device) {
  return std::ranges::any_of(device.Figures(), [](const Figure& figure) {
    return figure.name == "keeps_subnormals" && figure.value == 0;
  });
}

std::string Details(const Case& failed) {
  std::string text = "\n" + failed.program.ToString();
  for (const Tensor& input : failed.inputs) {
    absl::StrAppend(&text, FormatElements(AsHostArray(input).value(), 64),
                    "\n");
  }
  return text;
}

std::string DescribeClaims(const Tally& tally) {
  std::string text;
  for (tfn_op op = 1; op < sdk::kPrimitiveLimit; ++op) {
    const auto [claimed, refused] = tally.primitives[op];
    if (claimed == 0 && refused == 0) continue;
    absl::StrAppendFormat(&text, "  %-17s", sdk::OpName(op));
    if (claimed == 0 || refused == 0) {
      text += claimed == 0 ? " refused" : " claimed";
    } else {
      for (DType dtype : DTypesIn(claimed)) {
        absl::StrAppend(&text, " ", dtype,
                        IsIn(dtype, refused) ? " (some)" : "");
      }
    }
    text += "\n";
  }
  return text;
}

}  // namespace

Report RunSuite(const Device& device, const Options& options) {
  Report report;
  Tally tally;
  const WatchedDevice watched(device, tally);
  std::bitset<sdk::kPrimitiveLimit> seen;
  int64_t cases = 0;
  int64_t on_device = 0;
  int64_t flushed = 0;
  const Check check = [&](const Case& each) {
    NotePrimitives(each.program, seen);
    if (!absl::StrContains(each.name, options.filter) ||
        !IsSampled(each, options))
      return;
    if (options.verbose) absl::FPrintF(stderr, "%s\n", each.name);
    Trial trial(each, watched, tally, options.strict, /*flushes=*/false);
    absl::Status status = trial.Check();
    if (absl::StrContains(status.message(), " differ)") && MayFlush(device) &&
        !absl::StrContains(status.message(), "run differs")) {
      ++flushed;
      status =
          Trial(each, watched, tally, options.strict, /*flushes=*/true).Check();
    }
    if (!status.ok()) {
      report.failures.push_back(
          absl::StrCat(each.name, ": ", status.message(),
                       options.filter.empty() ? "" : Details(each)));
    }
    if (options.verbose && !status.ok()) {
      absl::FPrintF(stderr, "  failed: %s\n", status.message());
    }
    ++cases;
    on_device += trial.reached_device() ? 1 : 0;
  };
  for (Family family : options.families) family(check);
  if (absl::StrContains(kCancelling, options.filter)) {
    if (options.verbose) absl::FPrintF(stderr, "%s\n", kCancelling);
    if (const absl::Status status = CheckCancelling(watched); !status.ok()) {
      report.failures.push_back(
          absl::StrCat(kCancelling, ": ", status.message()));
    }
  }

  for (tfn_op op = 1; op < sdk::kPrimitiveLimit; ++op) {
    if (seen[op] || options.families == std::vector<Family>{LargeCases})
      continue;
    report.failures.push_back(
        absl::StrCat("the suite has no case for ", sdk::OpName(op)));
  }
  if (tally.runs == 0)
    report.failures.emplace_back("nothing ran on the plugin");
  for (const std::string& refusal : tally.float32_refusals) {
    if (options.require_float32) {
      report.failures.push_back("refused on float32: " + refusal);
    }
  }
  report.claims = absl::StrCat(DescribeClaims(tally), on_device, " of ", cases,
                               " cases ran on the plugin, in ",
                               tally.runs.load(), " runs\n");
  if (flushed > 0) {
    absl::StrAppend(
        &report.claims, flushed,
        " were compared with a reference that flushes subnormals\n");
  }
  return report;
}

}  // namespace tfn::conformance
