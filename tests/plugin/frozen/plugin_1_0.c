// A plugin as someone wrote it for version 1.0, which every 1.x host must run.
// Never change it, or the header beside it. It uses each function of both
// tables, and has memory of its own and a queue. It runs, on int32, FLOOR_DIV
// of equal shapes and LIST_NEW.

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "tests/plugin/frozen/abi_1_0.h"

// NOLINTBEGIN(readability-non-const-parameter): the ABI's signatures.

static const tfn_host* host;

struct tfn_device {
  _Atomic int64_t runs, waits, weights_seen, weights_forgotten;
};
static tfn_device the_device;

typedef struct {
  size_t count;
  const int32_t* constant;
  int32_t input;   // Its place among the inputs, or -1.
  int32_t output;  // Likewise.
} Value;

typedef struct {
  tfn_op op;
  int32_t x, y, result;
} Step;

struct tfn_executable {
  size_t value_count, step_count;
  Value* values;
  Step* steps;
};

#define AT(array, stride, index) \
  ((__typeof__(array))((const char*)(array) + (stride) * (size_t)(index)))

static const tfn_value* ValueAt(const tfn_program* program, int32_t index) {
  return AT(program->values, program->value_stride, index);
}

static size_t CountOf(const tfn_value* value) {
  size_t count = 1;
  for (size_t i = 0; i < value->rank; ++i) count *= (size_t)value->dims[i];
  return count;
}

// The host cannot read through a handle, as it is not the address of the bytes.
static void* Resolve(tfn_buffer buffer) {
  return *(char**)buffer.handle + buffer.offset;
}

static tfn_status CountDevices(size_t* count, tfn_error* error) {
  *count = 1;
  if (host->abi_major == TFN_ABI_MAJOR && host->struct_size >= sizeof(*host)) {
    return TFN_OK;
  }
  return TFN_FAILED_PRECONDITION;
}

static tfn_status GetDevice(size_t index, tfn_device_info* info,
                            tfn_error* error) {
  info->device = &the_device;
  info->type = "FROZEN";
  info->description = "built for version 1.0";
  return TFN_OK;
}

static void Claim(tfn_device* device, const tfn_program* program,
                  const char** refusals) {
  for (size_t n = 0; n < program->node_count; ++n) {
    const tfn_node* node = AT(program->nodes, program->node_stride, n);
    refusals[n] = "not in version 1.0 of this plugin";
    if (node->op != TFN_OP_FLOOR_DIV && node->op != TFN_OP_LIST_NEW) continue;
    const tfn_value* result = ValueAt(program, node->outputs[0]);
    int suits = result->dtype == TFN_INT32;
    for (size_t i = 0; node->op == TFN_OP_FLOOR_DIV && i < node->input_count;
         ++i) {
      suits &= CountOf(ValueAt(program, node->inputs[i])) == CountOf(result);
    }
    if (suits) refusals[n] = NULL;
  }
}

static void Destroy(tfn_executable* self) {
  free(self->values);
  free(self->steps);
  free(self);
}

static tfn_status Compile(tfn_device* device, const tfn_program* program,
                          int32_t* sharing, tfn_executable** executable,
                          tfn_error* error) {
  tfn_executable* self = malloc(sizeof(*self));
  if (self == NULL) return TFN_RESOURCE_EXHAUSTED;
  *self = (tfn_executable){program->value_count, program->node_count,
                           calloc(program->value_count + 1, sizeof(Value)),
                           calloc(program->node_count + 1, sizeof(Step))};
  if (self->values == NULL || self->steps == NULL) {
    Destroy(self);
    return TFN_RESOURCE_EXHAUSTED;
  }
  for (int32_t v = 0; v < (int32_t)program->value_count; ++v) {
    const tfn_value* value = ValueAt(program, v);
    self->values[v] = (Value){CountOf(value), value->constant, -1, -1};
  }
  for (int32_t i = 0; i < (int32_t)program->input_count; ++i) {
    self->values[program->inputs[i]].input = i;
  }
  for (int32_t i = 0; i < (int32_t)program->output_count; ++i) {
    self->values[program->outputs[i]].output = i;
    sharing[i] = -1;
  }
  for (size_t n = 0; n < program->node_count; ++n) {
    const tfn_node* node = AT(program->nodes, program->node_stride, n);
    self->steps[n] =
        (Step){node->op, node->inputs[0], node->inputs[node->input_count - 1],
               node->outputs[0]};
  }
  *executable = self;
  return TFN_OK;
}

static const int32_t* Read(const tfn_executable* self, const tfn_call* call,
                           int32_t* const* results, int32_t index) {
  const Value* value = &self->values[index];
  if (value->input < 0) {
    return value->constant != NULL ? value->constant : results[index];
  }
  const tfn_argument* input =
      AT(call->inputs, call->argument_stride, value->input);
  if (input->weight_id != 0) ++the_device.weights_seen;
  return Resolve(input->buffer);
}

static tfn_status Refuse(int32_t node, const char* why, tfn_error* error) {
  host->set_error(error, why, &node, 1);
  return TFN_INVALID_ARGUMENT;
}

static tfn_status TakeStep(const tfn_executable* self, const tfn_call* call,
                           int32_t** results, int32_t node, tfn_error* error) {
  const Step step = self->steps[node];
  const Value* result = &self->values[step.result];
  const size_t bytes = result->count * sizeof(int32_t);
  const tfn_argument* output =
      result->output < 0
          ? NULL
          : AT(call->outputs, call->argument_stride, result->output);
  const int32_t* x = Read(self, call, results, step.x);
  const int32_t* y = Read(self, call, results, step.y);
  if (step.op == TFN_OP_LIST_NEW) {
    if (*x < 0) return Refuse(node, "a frozen negative length", error);
    if (output == NULL) return TFN_OK;
    const tfn_status status = host->reserve_list(output->list, *x, error);
    if (status != TFN_OK) return status;
    output->list->length = *x;
    if (*x > 0 && bytes > 0) {
      memset(Resolve(output->list->storage), 0, (size_t)*x * bytes);
    }
    return TFN_OK;
  }
  int32_t* z = results[step.result] = malloc(bytes + sizeof(int32_t));
  if (z == NULL) return TFN_RESOURCE_EXHAUSTED;
  for (size_t i = 0; i < result->count; ++i) {
    if (y[i] == 0) return Refuse(node, "a frozen division by zero", error);
    const int64_t a = x[i], b = y[i];
    z[i] = (int32_t)(a / b - (a % b != 0 && (a < 0) != (b < 0)));
  }
  if (output != NULL) memcpy(Resolve(output->buffer), z, bytes);
  return TFN_OK;
}

static tfn_status Run(tfn_executable* self, const tfn_call* call,
                      uint64_t* ticket, tfn_error* error) {
  if (__atomic_load_n(call->cancel, __ATOMIC_RELAXED)) return TFN_CANCELLED;
  int32_t** results = (int32_t**)calloc(self->value_count + 1, sizeof(void*));
  if (results == NULL) return TFN_RESOURCE_EXHAUSTED;
  tfn_status status = TFN_OK;
  for (int32_t n = 0; status == TFN_OK && n < (int32_t)self->step_count; ++n) {
    status = TakeStep(self, call, results, n, error);
    if (call->profile != NULL) {
      host->add_timing(call->profile, "frozen step", &n, 1, 5, 7);
    }
  }
  for (size_t v = 0; v < self->value_count; ++v) free(results[v]);
  free((void*)results);
  if (status == TFN_OK) *ticket = (uint64_t)++the_device.runs;
  return status;
}

static tfn_status Allocate(tfn_device* device, size_t bytes, void** handle,
                           tfn_error* error) {
  char** block = (char**)malloc(sizeof(char*) + bytes);
  if (block == NULL) return TFN_RESOURCE_EXHAUSTED;
  *block = (char*)(block + 1);
  *handle = (void*)block;
  return TFN_OK;
}

static void Deallocate(tfn_device* device, void* handle) { free(handle); }

static tfn_status Upload(tfn_device* device, const void* from, tfn_buffer to,
                         size_t bytes, tfn_error* error) {
  memcpy(Resolve(to), from, bytes);
  return TFN_OK;
}

static tfn_status Download(tfn_device* device, tfn_buffer from, void* to,
                           size_t bytes, tfn_error* error) {
  memcpy(to, Resolve(from), bytes);
  return TFN_OK;
}

static tfn_status Copy(tfn_device* device, tfn_buffer from, tfn_buffer to,
                       size_t bytes, tfn_error* error) {
  return Upload(device, Resolve(from), to, bytes, error);
}

static tfn_status Wait(tfn_device* device, uint64_t ticket, tfn_error* error) {
  ++device->waits;
  return ticket <= (uint64_t)device->runs ? TFN_OK : TFN_INTERNAL;
}

static void Forget(tfn_device* device, uint64_t weight_id) {
  ++device->weights_forgotten;
}

static void Describe(tfn_executable* self, tfn_text* text) {
  host->append_text(text, "frozen steps\n");
}

static void Report(tfn_device* device, tfn_figures* figures) {
  host->add_figure(figures, TFN_FIGURE_LIMIT, "threads", host->thread_count());
  host->add_figure(figures, TFN_FIGURE_COUNTER, "runs", device->runs);
  host->add_figure(figures, TFN_FIGURE_COUNTER, "waits", device->waits);
  host->add_figure(figures, TFN_FIGURE_COUNTER, "weights_seen",
                   device->weights_seen);
  host->add_figure(figures, TFN_FIGURE_COUNTER, "weights_forgotten",
                   device->weights_forgotten);
}

// NOLINTEND(readability-non-const-parameter)

const tfn_plugin* tfn_plugin_init(const tfn_host* the_host) {
  static const tfn_plugin kPlugin = {sizeof(tfn_plugin),
                                     TFN_ABI_MAJOR,
                                     TFN_ABI_MINOR,
                                     "frozen",
                                     CountDevices,
                                     GetDevice,
                                     Claim,
                                     Compile,
                                     Destroy,
                                     Run,
                                     Allocate,
                                     Deallocate,
                                     Upload,
                                     Download,
                                     Copy,
                                     Wait,
                                     Forget,
                                     Describe,
                                     Report};
  host = the_host;
  return &kPlugin;
}
