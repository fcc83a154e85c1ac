// A plugin that negates float32 scalars, built once for each VARIANT.

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/plugin/abi.h"

typedef enum {
  kSound,
  kShortTable,
  kLongTable,
  kNextMajor,
  kNoTable,
  kNoRun,
  kNoMemoryFunctions,
  kNoDevice,
  kBadType,
  kQueued,
} Variant;

static const Variant kVariant = VARIANT;
static const tfn_host* host;
static uint64_t last_forgotten;
static uint64_t last_ticket;
static uint64_t failing_ticket;

// Only the first node counts, and all but NEG stand for some mishap.
struct tfn_executable {
  tfn_op op;
  size_t value_count;
  const float* constant;
  uint64_t weight_id;
  uint64_t weight_version;
};

static tfn_status CountDevices(size_t* count, tfn_error* error) {
  *count = 1;
  if (kVariant != kNoDevice) return TFN_OK;
  host->set_error(error, "no driver is installed", NULL, 0);
  return TFN_UNAVAILABLE;
}

static tfn_status GetDevice(size_t index, tfn_device_info* info,
                            tfn_error* error) {
  info->type = kVariant == kBadType     ? "tiny/0"
               : kVariant == kLongTable ? "CPU"
                                        : "TINY";
  if (kVariant != kNoMemoryFunctions && kVariant != kQueued) {
    info->flags = TFN_DEVICE_HOST_MEMORY;
  }
  return TFN_OK;
}

static void Claim(tfn_device* device, const tfn_program* program,
                  const char** refusals) {
  for (size_t i = 0; i < program->node_count; ++i) {
    if (program->nodes[i].op == TFN_OP_CAST) refusals[i] = "no casts";
    for (size_t v = 0; v < program->value_count; ++v) {
      if (program->values[v].dtype == 7) refusals[i] = "a string got through";
    }
  }
}

// NOLINTBEGIN(readability-non-const-parameter): the ABI's signatures.
static tfn_status Compile(tfn_device* device, const tfn_program* program,
                          int32_t* sharing, tfn_executable** executable,
                          tfn_error* error) {
  const tfn_node* node = &program->nodes[0];
  if (node->op == TFN_OP_SIN) {
    host->set_error(error, "the compiler broke", (const int32_t[]){0}, 1);
    return TFN_INTERNAL;
  }
  if (node->op == TFN_OP_FLOOR) {
    host->set_error(error, "no floors after all", NULL, 0);
    return TFN_UNIMPLEMENTED;
  }
  const tfn_value* x = &program->values[node->inputs[0]];
  *executable = malloc(sizeof(tfn_executable));
  if (*executable == NULL) return TFN_RESOURCE_EXHAUSTED;
  **executable = (tfn_executable){node->op, program->value_count, x->constant,
                                  x->weight_id, x->weight_version};
  return TFN_OK;
}
// NOLINTEND(readability-non-const-parameter)

static void Destroy(tfn_executable* executable) { free(executable); }

// Appends 0, 1, 2, ... one at a time.
static tfn_status Count(int32_t length, tfn_list* list, tfn_error* error) {
  while (list->length < length) {
    const tfn_status status = host->reserve_list(list, list->length + 1, error);
    if (status != TFN_OK) return status;
    ((int32_t*)list->storage.handle)[list->length] = (int32_t)list->length;
    ++list->length;
  }
  return TFN_OK;
}

static tfn_status Run(tfn_executable* self, const tfn_call* call,
                      uint64_t* ticket, tfn_error* error) {
  if (kVariant == kQueued) *ticket = ++last_ticket;
  switch (self->op) {
    case TFN_OP_COS:
      return 1234;
    case TFN_OP_EXP:
      failing_ticket = *ticket;
      return TFN_OK;
    case TFN_OP_IF:
      host->set_error(error, "bad data", (const int32_t[]){0, 1, 0}, 3);
      return TFN_INVALID_ARGUMENT;
    case TFN_OP_LOG:
      host->set_error(error, "the device is lost", (const int32_t[]){99}, 1);
      return TFN_UNAVAILABLE;
    case TFN_OP_LIST_NEW:
      return Count(*(const int32_t*)call->inputs[0].buffer.handle,
                   call->outputs[0].list, error);
    case TFN_OP_LIST_RESIZE:
      call->outputs[0].list->length = 1000;
      return TFN_OK;
    case TFN_OP_ABS:
      *(float*)call->outputs[0].buffer.handle = (float)host->thread_count();
      return TFN_OK;
    default:
      break;
  }
  const float* x = self->constant;
  if (x == NULL) {
    x = call->inputs[0].buffer.handle;
    self->weight_id = call->inputs[0].weight_id;
    self->weight_version = call->inputs[0].weight_version;
  }
  *(float*)call->outputs[0].buffer.handle = -*x;
  return TFN_OK;
}

static tfn_status Allocate(tfn_device* device, size_t bytes, void** handle,
                           tfn_error* error) {
  *handle = bytes <= 64 ? malloc(64) : NULL;
  if (*handle != NULL) return TFN_OK;
  host->set_error(error, "the device has 64 bytes", NULL, 0);
  return TFN_RESOURCE_EXHAUSTED;
}

static void Deallocate(tfn_device* device, void* handle) { free(handle); }

static tfn_status Upload(tfn_device* device, const void* from, tfn_buffer to,
                         size_t bytes, tfn_error* error) {
  memcpy(to.handle, from, bytes);
  return TFN_OK;
}

static tfn_status Download(tfn_device* device, tfn_buffer from, void* to,
                           size_t bytes, tfn_error* error) {
  memcpy(to, from.handle, bytes);
  return TFN_OK;
}

static tfn_status Copy(tfn_device* device, tfn_buffer from, tfn_buffer to,
                       size_t bytes, tfn_error* error) {
  return Upload(device, from.handle, to, bytes, error);
}

static tfn_status Wait(tfn_device* device, uint64_t ticket, tfn_error* error) {
  if (failing_ticket == 0 || ticket < failing_ticket) return TFN_OK;
  failing_ticket = 0;
  host->set_error(error, "a queued run failed", NULL, 0);
  return TFN_INTERNAL;
}

static void Forget(tfn_device* device, uint64_t id) { last_forgotten = id; }

static void Describe(tfn_executable* self, tfn_text* text) {
  char line[200];
  (void)snprintf(
      line, sizeof(line),
      "%zu values; weight %" PRIu64 " version %" PRIu64 "; forgot %" PRIu64 ";",
      self->value_count, self->weight_id, self->weight_version, last_forgotten);
  host->append_text(text, line);
}

const tfn_plugin* tfn_plugin_init(const tfn_host* the_host) {
  static struct {
    tfn_plugin known;
    char later[256];
  } table;
  host = the_host;
  memset(table.later, 0xff, sizeof(table.later));
  table.known = (tfn_plugin){
      .struct_size = kVariant == kShortTable  ? offsetof(tfn_plugin, allocate)
                     : kVariant == kLongTable ? sizeof(table)
                                              : sizeof(tfn_plugin),
      .abi_major = TFN_ABI_MAJOR + (kVariant == kNextMajor),
      .abi_minor = kVariant == kLongTable ? TFN_ABI_MINOR + 1 : 0,
      .name = "tiny",
      .count_devices = CountDevices,
      .get_device = GetDevice,
      .claim = Claim,
      .compile = Compile,
      .destroy_executable = Destroy,
      .run = kVariant == kNoRun ? NULL : Run,
      .allocate = Allocate,
      .deallocate = Deallocate,
      .upload = kVariant == kNoMemoryFunctions ? NULL : Upload,
      .download = Download,
      .copy = Copy,
      .wait = Wait,
      .forget_weight = Forget,
      .describe = Describe};
  return kVariant == kNoTable ? NULL : &table.known;
}
