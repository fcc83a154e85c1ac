// Devices that negate float32 vectors, each with one fault that the suite must
// catch, and one with none.

#include <math.h>
#include <stdlib.h>

#include "core/plugin/abi.h"

typedef enum {
  kSound,
  kIdle,
  kZeroSign,
  kLosesNaN,
  kSkipsTail,
  kOverruns,
  kUnderruns,
  kChangesInput,
  kStaleWeight,
  kBadInPlace,
  kDrifts,
  kFaultCount,
} Fault;

struct tfn_device {
  const char* type;
};

static tfn_device devices[kFaultCount] = {
    {"SOUND"},        {"IDLE"},         {"ZERO_SIGN"}, {"LOSES_NAN"},
    {"SKIPS_TAIL"},   {"OVERRUNS"},     {"UNDERRUNS"}, {"CHANGES_INPUT"},
    {"STALE_WEIGHT"}, {"BAD_IN_PLACE"}, {"DRIFTS"}};

struct tfn_executable {
  Fault fault;
  size_t count;
  const float* constant;
  _Atomic int runs;
  uint64_t weight_id;
  float weight;  // The first element of that weight.
};

static tfn_status CountDevices(size_t* count, tfn_error* error) {
  *count = kFaultCount;
  return TFN_OK;
}

static tfn_status GetDevice(size_t index, tfn_device_info* info,
                            tfn_error* error) {
  info->device = &devices[index];
  info->type = devices[index].type;
  info->flags = TFN_DEVICE_HOST_MEMORY;
  return TFN_OK;
}

static void Claim(tfn_device* device, const tfn_program* program,
                  const char** refusals) {
  const int suits = device != &devices[kIdle] && program->node_count == 1 &&
                    program->nodes[0].op == TFN_OP_NEG &&
                    program->values[0].dtype == TFN_FLOAT32 &&
                    program->values[0].rank == 1;
  for (size_t i = 0; i < program->node_count; ++i) {
    refusals[i] = suits ? NULL : "not a lone negation";
  }
}

// NOLINTBEGIN(readability-non-const-parameter): the ABI's signatures.
static tfn_status Compile(tfn_device* device, const tfn_program* program,
                          int32_t* sharing, tfn_executable** executable,
                          tfn_error* error) {
  const tfn_value* x = &program->values[program->nodes[0].inputs[0]];
  *executable = calloc(1, sizeof(tfn_executable));
  if (*executable == NULL) return TFN_RESOURCE_EXHAUSTED;
  (*executable)->fault = (Fault)(device - devices);
  (*executable)->count = (size_t)x->dims[0];
  (*executable)->constant = x->constant;
  return TFN_OK;
}

static void Destroy(tfn_executable* executable) { free(executable); }

static tfn_status Run(tfn_executable* self, const tfn_call* call,
                      uint64_t* ticket, tfn_error* error) {
  const Fault fault = self->fault;
  const float* x =
      self->constant ? self->constant : call->inputs[0].buffer.handle;
  float* out = call->outputs[0].buffer.handle;
  if (fault == kBadInPlace) out[0] = 0;
  const size_t count = fault == kSkipsTail ? self->count / 4 * 4 : self->count;
  for (size_t i = 0; i < count; ++i) {
    out[i] = fault == kZeroSign ? 0 - x[i] : -x[i];
    if (fault == kLosesNaN && isnan(out[i])) out[i] = 0;
  }
  if (fault == kOverruns) out[count] = 0;
  if (fault == kUnderruns) out[-1] = 0;
  if (fault == kDrifts && self->runs++ > 0) out[0] = 7;
  if (self->constant != NULL) return TFN_OK;
  const tfn_argument* input = &call->inputs[0];
  if (fault == kChangesInput) *(float*)input->buffer.handle = 7;
  if (fault == kStaleWeight && input->weight_id != 0) {
    if (self->weight_id != input->weight_id) self->weight = x[0];
    self->weight_id = input->weight_id;
    out[0] = -self->weight;
  }
  return TFN_OK;
}
// NOLINTEND(readability-non-const-parameter)

const tfn_plugin* tfn_plugin_init(const tfn_host* host) {
  static const tfn_plugin kPlugin = {.struct_size = sizeof(tfn_plugin),
                                     .abi_major = TFN_ABI_MAJOR,
                                     .name = "faulty",
                                     .count_devices = CountDevices,
                                     .get_device = GetDevice,
                                     .claim = Claim,
                                     .compile = Compile,
                                     .destroy_executable = Destroy,
                                     .run = Run};
  return &kPlugin;
}
