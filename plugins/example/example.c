// A whole backend in one file: /device:EXAMPLE:0. It runs five element-wise
// primitives on float32, and the host does the rest. Like a GPU, it has memory
// of its own. docs/plugins.md walks through it.

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/plugin/abi.h"

static const tfn_host* host;

static tfn_status OutOfMemory(tfn_error* error) {
  host->set_error(error, "out of memory", NULL, 0);
  return TFN_RESOURCE_EXHAUSTED;
}

// A newer host's structs may be longer, so arrays of them have a stride.
static const void* Element(const void* array, size_t stride, size_t index) {
  return (const char*)array + stride * index;
}

static const tfn_node* NodeAt(const tfn_program* program, size_t index) {
  return Element(program->nodes, program->node_stride, index);
}

static const tfn_value* ValueAt(const tfn_program* program, size_t index) {
  return Element(program->values, program->value_stride, index);
}

static size_t CountElements(const tfn_value* value) {
  size_t count = 1;
  for (size_t i = 0; i < value->rank; ++i) count *= (size_t)value->dims[i];
  return count;
}

// ------------------------------------------------------------------- Devices

static tfn_status CountDevices(size_t* count, tfn_error* error) {
  *count = 1;
  return TFN_OK;
}

static tfn_status GetDevice(size_t index, tfn_device_info* info,
                            tfn_error* error) {
  // The device has no state, so `info->device` stays null.
  info->type = "EXAMPLE";
  info->description = "a small backend that shows how to write one";
  return TFN_OK;
}

// -------------------------------------------------------------------- Memory

// What a handle points at. The host never looks inside.
typedef struct {
  char* bytes;
} Block;

static void* Resolve(tfn_buffer buffer) {
  return ((Block*)buffer.handle)->bytes + buffer.offset;
}

static tfn_status Allocate(tfn_device* device, size_t bytes, void** handle,
                           tfn_error* error) {
  Block* block = malloc(sizeof(Block));
  if (block == NULL) return OutOfMemory(error);
  block->bytes = malloc(bytes > 0 ? bytes : 1);
  if (block->bytes == NULL) {
    free(block);
    return OutOfMemory(error);
  }
  *handle = block;
  return TFN_OK;
}

static void Deallocate(tfn_device* device, void* handle) {
  free(((Block*)handle)->bytes);
  free(handle);
}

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
  memcpy(Resolve(to), Resolve(from), bytes);
  return TFN_OK;
}

// ------------------------------------------------------------------ Claiming

typedef float (*Function)(float x, float y);

static float Add(float x, float y) { return x + y; }
static float Subtract(float x, float y) { return x - y; }
static float Multiply(float x, float y) { return x * y; }
static float Negate(float x, float unused) { return -x; }
static float Tanh(float x, float unused) { return tanhf(x); }

// Null for any other primitive, those of later versions included.
static Function FunctionFor(tfn_op op) {
  switch (op) {
    case TFN_OP_ADD:
      return Add;
    case TFN_OP_SUB:
      return Subtract;
    case TFN_OP_MUL:
      return Multiply;
    case TFN_OP_NEG:
      return Negate;
    case TFN_OP_TANH:
      return Tanh;
    default:
      return NULL;
  }
}

// Users see these reasons in explain().
static const char* Refusal(const tfn_program* program, const tfn_node* node) {
  if (FunctionFor(node->op) == NULL) {
    return "only add, sub, mul, neg and tanh are implemented";
  }
  const tfn_value* result = ValueAt(program, node->outputs[0]);
  if (result->dtype != TFN_FLOAT32) return "only float32 is implemented";
  for (size_t i = 0; i < node->input_count; ++i) {
    const size_t count = CountElements(ValueAt(program, node->inputs[i]));
    if (count != 1 && count != CountElements(result)) {
      return "only a single element can be broadcast";
    }
  }
  return NULL;
}

static void Claim(tfn_device* device, const tfn_program* program,
                  const char** refusals) {
  for (size_t i = 0; i < program->node_count; ++i) {
    refusals[i] = Refusal(program, NodeAt(program, i));
  }
}

// ----------------------------------------------------------------- Compiling

typedef enum { kScratch, kConstant, kInput } Place;

typedef struct {
  Place place;
  size_t index;  // Into the scratch space or the inputs.
  const float* constant;
  size_t count;
} Value;

typedef struct {
  Function function;
  int32_t x;
  int32_t y;
  int32_t result;
} Step;

// The program is only borrowed, so this copies what it needs, except the
// constants' elements, which outlive it. It never changes, so any number of
// threads may run it at once.
struct tfn_executable {
  Value* values;
  Step* steps;
  size_t step_count;
  int32_t* outputs;
  size_t output_count;
  size_t scratch_count;
};

static void DestroyExecutable(tfn_executable* executable) {
  free(executable->values);
  free(executable->steps);
  free(executable->outputs);
  free(executable);
}

static void Translate(const tfn_program* program, tfn_executable* to) {
  for (size_t i = 0; i < program->value_count; ++i) {
    const tfn_value* value = ValueAt(program, i);
    to->values[i] = (Value){.place = value->constant ? kConstant : kScratch,
                            .constant = value->constant,
                            .count = CountElements(value)};
  }
  for (size_t i = 0; i < program->input_count; ++i) {
    to->values[program->inputs[i]].place = kInput;
    to->values[program->inputs[i]].index = i;
  }
  to->step_count = program->node_count;
  for (size_t i = 0; i < to->step_count; ++i) {
    const tfn_node* node = NodeAt(program, i);
    to->steps[i] = (Step){.function = FunctionFor(node->op),
                          .x = node->inputs[0],
                          .y = node->inputs[node->input_count - 1],
                          .result = node->outputs[0]};
    to->values[node->outputs[0]].index = to->scratch_count;
    to->scratch_count += to->values[node->outputs[0]].count;
  }
  to->output_count = program->output_count;
  for (size_t i = 0; i < to->output_count; ++i) {
    to->outputs[i] = program->outputs[i];
  }
}

// Run writes the outputs only after it has read all inputs, so every pair in
// `sharing` is safe and stays as it is.
// NOLINTNEXTLINE(readability-non-const-parameter): the ABI's signature.
static tfn_status Compile(tfn_device* device, const tfn_program* program,
                          int32_t* sharing, tfn_executable** executable,
                          tfn_error* error) {
  tfn_executable* made = calloc(1, sizeof(tfn_executable));
  if (made == NULL) return OutOfMemory(error);
  // One more than needed, as calloc may give null for none.
  made->values = calloc(program->value_count + 1, sizeof(Value));
  made->steps = calloc(program->node_count + 1, sizeof(Step));
  made->outputs = calloc(program->output_count + 1, sizeof(int32_t));
  if (made->values == NULL || made->steps == NULL || made->outputs == NULL) {
    DestroyExecutable(made);
    return OutOfMemory(error);
  }
  Translate(program, made);
  *executable = made;
  return TFN_OK;
}

static void Describe(tfn_executable* executable, tfn_text* text) {
  char line[100];
  (void)snprintf(line, sizeof(line), "%zu loops, with %zu bytes of scratch\n",
                 executable->step_count,
                 executable->scratch_count * sizeof(float));
  host->append_text(text, line);
}

// ------------------------------------------------------------------- Running

static float* Argument(const tfn_call* call, const tfn_argument* arguments,
                       size_t index) {
  const tfn_argument* argument =
      Element(arguments, call->argument_stride, index);
  return Resolve(argument->buffer);
}

static const float* Read(const Value* value, const tfn_call* call,
                         const float* scratch) {
  if (value->place == kConstant) return value->constant;
  if (value->place == kScratch) return scratch + value->index;
  return Argument(call, call->inputs, value->index);
}

// The work is done on return, so `*ticket` stays 0.
// NOLINTBEGIN(readability-non-const-parameter): the ABI's signature.
static tfn_status Run(tfn_executable* executable, const tfn_call* call,
                      uint64_t* ticket, tfn_error* error) {
  // NOLINTEND(readability-non-const-parameter)
  float* scratch = calloc(executable->scratch_count + 1, sizeof(float));
  if (scratch == NULL) return OutOfMemory(error);
  const Value* values = executable->values;
  for (size_t s = 0; s < executable->step_count; ++s) {
    const Step* step = &executable->steps[s];
    const float* x = Read(&values[step->x], call, scratch);
    const float* y = Read(&values[step->y], call, scratch);
    const bool one_x = values[step->x].count == 1;
    const bool one_y = values[step->y].count == 1;
    float* result = scratch + values[step->result].index;
    for (size_t i = 0; i < values[step->result].count; ++i) {
      result[i] = step->function(x[one_x ? 0 : i], y[one_y ? 0 : i]);
    }
  }
  for (size_t i = 0; i < executable->output_count; ++i) {
    const Value* output = &values[executable->outputs[i]];
    memcpy(Argument(call, call->outputs, i), scratch + output->index,
           output->count * sizeof(float));
  }
  free(scratch);
  return TFN_OK;
}

// ----------------------------------------------------------- The entry point

const tfn_plugin* tfn_plugin_init(const tfn_host* the_host) {
  static const tfn_plugin kPlugin = {
      .struct_size = sizeof(tfn_plugin),
      .abi_major = TFN_ABI_MAJOR,
      .abi_minor = TFN_ABI_MINOR,
      .name = "example",
      .count_devices = CountDevices,
      .get_device = GetDevice,
      .claim = Claim,
      .compile = Compile,
      .destroy_executable = DestroyExecutable,
      .run = Run,
      .allocate = Allocate,
      .deallocate = Deallocate,
      .upload = Upload,
      .download = Download,
      .copy = Copy,
      .describe = Describe,
  };
  host = the_host;
  return &kPlugin;
}
