// The boundary between tracefn and a backend: the only header a plugin needs.
//
// A plugin is a shared library that exports one function, tfn_plugin_init, and
// needs no symbol from the host. It is loaded with dlopen and never unloaded.
// The host asks a device which nodes of a program it claims, compiles each run
// of claimed nodes once, and then runs it with one call. The other nodes run on
// the CPU backend, or failing that on the host's reference kernels.
//
// Versions. The major version must match. A minor version only appends: fields
// to the end of a struct, and enumerators. A struct that can grow starts with
// `struct_size`, set by its writer, or lies in an array that carries a stride.
// A reader treats fields beyond that size as zero.
//
// Ownership. Unless its comment says otherwise, a pointer is borrowed and valid
// until the function that received it returns.
//
// Threads. Any function may be called from any thread, and at the same time as
// any other, including `run` on one executable.
//
// Errors. A function that fails returns a status other than TFN_OK, after
// describing the failure through tfn_host.set_error. No exception, longjmp or
// abort may cross this boundary.

#ifndef CORE_PLUGIN_ABI_H_
#define CORE_PLUGIN_ABI_H_

// NOLINTBEGIN(modernize-*,performance-enum-size): this header is C.

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TFN_ABI_MAJOR 1
#define TFN_ABI_MINOR 1

// Host memory that the host hands over starts at a multiple of TFN_ALIGNMENT,
// and TFN_PADDING bytes after its end may be read, but not written.
#define TFN_ALIGNMENT 64
#define TFN_PADDING 64

// The numbers are those of absl::StatusCode.
typedef int32_t tfn_status;
enum {
  TFN_OK = 0,
  TFN_CANCELLED = 1,
  TFN_INVALID_ARGUMENT = 3,
  TFN_RESOURCE_EXHAUSTED = 8,
  TFN_FAILED_PRECONDITION = 9,
  TFN_UNIMPLEMENTED = 12,
  TFN_INTERNAL = 13,
  TFN_UNAVAILABLE = 14,
};

// The numbers are those of TensorFlow's DataType. A bool is one byte, 0 or 1.
typedef int32_t tfn_dtype;
enum {
  TFN_FLOAT32 = 1,
  TFN_FLOAT64 = 2,
  TFN_INT32 = 3,
  TFN_UINT8 = 4,
  TFN_INT16 = 5,
  TFN_INT8 = 6,
  TFN_INT64 = 9,
  TFN_BOOL = 10,
  TFN_BFLOAT16 = 14,
  TFN_UINT16 = 17,
  TFN_FLOAT16 = 19,
  TFN_UINT32 = 22,
  TFN_UINT64 = 23,
};

// ---------------------------------------------------------------- Primitives
//
// Each is given as (inputs; params). Tensors are dense and row-major, and any
// size may be zero. Integers wrap. Floats follow IEEE 754; float16 and bfloat16
// compute in float32 and round each result to nearest even. A primitive marked
// "fails" makes `run` return TFN_INVALID_ARGUMENT in the case it names.
// A plugin must refuse a primitive or a dtype that it does not know.
typedef int32_t tfn_op;
enum {
  // Element-wise, (x). Floats only.
  TFN_OP_EXP = 1,
  TFN_OP_EXPM1,
  TFN_OP_LOG,
  TFN_OP_LOG1P,
  TFN_OP_SQRT,
  TFN_OP_RSQRT,
  TFN_OP_SIN,
  TFN_OP_COS,
  TFN_OP_TAN,
  TFN_OP_ASIN,
  TFN_OP_ACOS,
  TFN_OP_ATAN,
  TFN_OP_SINH,
  TFN_OP_COSH,
  TFN_OP_TANH,
  TFN_OP_ASINH,
  TFN_OP_ACOSH,
  TFN_OP_ATANH,
  TFN_OP_SIGMOID,
  TFN_OP_ERF,
  TFN_OP_ERFC,
  TFN_OP_FLOOR,
  TFN_OP_CEIL,
  TFN_OP_ROUND,  // Halves go to the even neighbour.

  // Element-wise, (x).
  TFN_OP_NEG,   // Numbers.
  TFN_OP_ABS,   // Numbers.
  TFN_OP_SIGN,  // Numbers. -1 or 1, or x itself where it is zero or NaN.
  TFN_OP_NOT,   // Logical on bool, bitwise on integers.
  // To the output's dtype. A float goes to an integer towards zero and
  // saturates, with NaN as 0. Anything goes to bool as x != 0.
  TFN_OP_CAST,

  // Element-wise, (x, y) of one dtype, broadcast against each other as in
  // NumPy. Numbers, unless marked. The four divisions fail on an integer zero
  // divisor.
  TFN_OP_ADD,
  TFN_OP_SUB,
  TFN_OP_MUL,
  TFN_OP_DIV,        // Integers round towards zero.
  TFN_OP_REM,        // Has the sign of x, as C's % and fmod.
  TFN_OP_FLOOR_DIV,  // For floats, floor(x / y).
  TFN_OP_FLOOR_MOD,  // Has the sign of y, as Python's %.
  TFN_OP_POW,        // Fails on a negative integer exponent.
  TFN_OP_ATAN2,      // Floats only; the angle of the point (y, x).
  TFN_OP_MAX,        // NaN if either is. Of two zeros, either.
  TFN_OP_MIN,        // Likewise.
  TFN_OP_AND,        // Bool and integers.
  TFN_OP_OR,         // Bool and integers.
  TFN_OP_XOR,        // Bool and integers.
  TFN_OP_SHL,        // Integers. y is clamped to [0, bits - 1].
  TFN_OP_SHR,        // Likewise; arithmetic for signed dtypes.
  TFN_OP_EQ,         // Any dtype, to bool.
  TFN_OP_NE,         // Any dtype, to bool.
  TFN_OP_LT,         // To bool.
  TFN_OP_LE,         // To bool.

  // (condition, x, y), all three broadcast: x where the bool condition holds.
  TFN_OP_SELECT,

  // (x; combiner, axes...). The axes ascend, and stay in the output with
  // size 1. The combiner is TFN_OP_ADD, MUL, MAX, MIN, AND or OR, and gives its
  // identity over no elements (an infinity for the MAX or MIN of floats).
  // float16 and bfloat16 accumulate in float32. The order of a sum is free, but
  // is the same in every run.
  TFN_OP_REDUCE,
  // (x; TFN_OP_MAX or TFN_OP_MIN, axis). The int64 index of the first extreme
  // along a non-empty axis, which stays with size 1. NaN is the most extreme.
  TFN_OP_ARG_REDUCE,
  // (x; TFN_OP_ADD or TFN_OP_MUL, axis, exclusive, reverse). Running totals,
  // which accumulate as those of REDUCE do.
  TFN_OP_SCAN,
  // (x; descending). The int32 indices that sort the last axis, stably. NaN is
  // the greatest.
  TFN_OP_ARG_SORT,

  // (x). The same bytes, with the output's shape and dtype.
  TFN_OP_RESHAPE,
  // (x; offset, a stride for each output axis). With x read as flat,
  // out[i, j, ...] = x[offset + i * stride0 + j * stride1 + ...]. Strides may
  // be zero or negative, so this is transpose, slice, broadcast and reverse.
  TFN_OP_STRIDED,
  // (x...; axis).
  TFN_OP_CONCAT,
  // (x, scalar fill; then before, after, between for each axis). None negative.
  TFN_OP_PAD,
  // (). 0, 1, 2, ... as an int32 or int64 vector.
  TFN_OP_IOTA,
  // (x [B, O, N1, ..., Nd, S], int32 or int64 indices [B, M, d]) gives
  // [B, O, M, S]: out[b, o, m] = x[b, o, indices[b, m]...]. Fails on an index
  // outside [0, N). With M = 1 this is a slice at a run-time offset.
  TFN_OP_GATHER,
  // (x [B, O, N1, ..., Nd, S], indices [B, M, d], updates [B, O, M, S];
  // combiner). x with each update combined in at its index. The combiner is
  // TFN_OP_ADD, MUL, MAX or MIN, and the updates of one place accumulate as in
  // REDUCE; or it is 0, and the last of them replaces the element. Fails as
  // GATHER does.
  TFN_OP_SCATTER,
  // (uint32 [2] key, uint32 [4] counter) gives a uint32 vector: block i of four
  // elements is Philox-4x32-10 of the key and the little-endian counter plus i.
  TFN_OP_RANDOM_BITS,

  // (a [..., M, K], b [..., K, N]; transpose a, transpose b). Both have the
  // output's rank, and the batch axes broadcast. Numbers.
  TFN_OP_MATMUL,

  // Windows over [N, H, W, C] images of floats. The params are indexed by
  // TFN_WINDOW_*; a filter is [KH, KW, C / groups, output channels].
  TFN_OP_CONV,              // (x, filter). Padding is zeros.
  TFN_OP_CONV_INPUT_GRAD,   // (output gradient, filter), to the shape of x.
  TFN_OP_CONV_FILTER_GRAD,  // (x, output gradient), to the shape of the filter.
  // A pool ignores padding, and each of its windows holds some element. Its
  // dilations and groups are 1.
  TFN_OP_MAX_POOL,       // (x). NaN if any element is.
  TFN_OP_MAX_POOL_GRAD,  // (x, output gradient). Goes to the first maximum.
  TFN_OP_AVG_POOL,       // (x).
  TFN_OP_AVG_POOL_GRAD,  // (output gradient), to the shape of x.

  // (bool scalar, arguments...). Runs region 0 if it holds, else region 1. Both
  // take the arguments and give the node's outputs.
  TFN_OP_IF,
  // (state..., invariants...), with one output for each piece of state. Both
  // regions take all inputs. While region 0 gives a true scalar, region 1 gives
  // the next state.
  TFN_OP_WHILE,

  // Lists are values: an op gives a new list and leaves its input as it was,
  // which may be done in place where nothing else reads the input. Lengths and
  // indices are int32 scalars. A negative length, or an index outside
  // [0, length), fails.
  TFN_OP_LIST_NEW,     // (length). Elements are zeros.
  TFN_OP_LIST_LENGTH,  // (list).
  TFN_OP_LIST_RESIZE,  // (list, length). New elements are zeros.
  TFN_OP_LIST_GET,     // (list, index).
  TFN_OP_LIST_SET,     // (list, index, element).

  // Since 1.1; a plugin whose abi_minor is 0 never sees one. A larger operation
  // that a plugin may have a kernel for. tfn_node.name says which, and its
  // params are its attributes. Its one region, the definition, takes the inputs
  // and gives the outputs in other primitives. A plugin claims the names that
  // it knows, and need not read the region. If it refuses, it is offered the
  // region's nodes in place of the composite. A few composites have no region,
  // as only a kernel can compute them. New names need no new version.
  // docs/plugins.md lists them.
  TFN_OP_COMPOSITE,
};

// Where the params of a convolution or pool are.
enum {
  TFN_WINDOW_HEIGHT,
  TFN_WINDOW_WIDTH,
  TFN_WINDOW_STRIDE_H,
  TFN_WINDOW_STRIDE_W,
  TFN_WINDOW_DILATION_H,
  TFN_WINDOW_DILATION_W,
  TFN_WINDOW_PAD_TOP,
  TFN_WINDOW_PAD_BOTTOM,
  TFN_WINDOW_PAD_LEFT,
  TFN_WINDOW_PAD_RIGHT,
  TFN_WINDOW_GROUPS,
  TFN_WINDOW_PARAM_COUNT,
};

// ------------------------------------------------------------------ Programs

enum {
  // A list of tensors that have the value's dtype and shape.
  TFN_VALUE_LIST = 1,
  // An input that tends to hold the same weight from run to run, such as a
  // variable that the program only reads. A packed copy of it may pay.
  TFN_VALUE_WEIGHT = 2,
};

// The type of a value, and its contents if it is a constant.
typedef struct tfn_value {
  tfn_dtype dtype;
  uint32_t flags;  // TFN_VALUE_*.
  size_t rank;
  const int64_t* dims;
  // Host memory, or null if the value is no constant. From `compile`, it stays
  // valid and unchanged until the executable is destroyed.
  const void* constant;
  // The constant's identity: see tfn_argument.
  uint64_t weight_id;
  uint64_t weight_version;
} tfn_value;

typedef struct tfn_program tfn_program;

// One primitive. Inputs and outputs are indices into the program's values.
typedef struct tfn_node {
  tfn_op op;
  size_t input_count;
  const int32_t* inputs;
  size_t output_count;
  const int32_t* outputs;
  size_t param_count;
  const int64_t* params;
  size_t region_count;
  const tfn_program* const* regions;
  const char* name;  // Since 1.1. Of a TFN_OP_COMPOSITE; otherwise null.
} tfn_node;

// Nodes in an order in which they can run. Each value is an input, a constant
// or the output of one node. The host has checked all types and params.
//
// A region sees only its own values, and its outputs may be any of them. The
// outputs of a program given to `compile` are distinct outputs of its nodes.
// There may be none, and its nodes must then still fail on bad data.
struct tfn_program {
  size_t struct_size;
  size_t value_count;
  size_t value_stride;  // Bytes from one element to the next.
  const tfn_value* values;
  size_t node_count;
  size_t node_stride;
  const tfn_node* nodes;
  size_t input_count;
  const int32_t* inputs;
  size_t output_count;
  const int32_t* outputs;
};

// --------------------------------------------------------------------- Calls

// A place in a device's memory. For a TFN_DEVICE_HOST_MEMORY device, `handle`
// is a host address; otherwise it is what the plugin's `allocate` gave.
typedef struct tfn_buffer {
  void* handle;
  size_t offset;
} tfn_buffer;

// A list's elements, back to back, in memory that the host owns.
typedef struct tfn_list {
  size_t struct_size;
  tfn_buffer storage;
  int64_t length;    // The plugin sets this on an output.
  int64_t capacity;  // Elements that fit; tfn_host.reserve_list raises it.
} tfn_list;

// One input or output of a run.
typedef struct tfn_argument {
  tfn_buffer buffer;  // For a tensor.
  tfn_list* list;  // For a list. An output starts empty, unless it is shared.
  // Not zero on a TFN_VALUE_WEIGHT input. An id is never reused, and with the
  // version it names the bytes, which may be seen under several shapes. Key
  // packed or uploaded copies by these, never by address, and drop them in
  // `forget_weight`.
  uint64_t weight_id;
  uint64_t weight_version;
} tfn_argument;

// Where a run's timings go. The host owns it.
typedef struct tfn_profile tfn_profile;

// The host allocates all outputs. They overlap nothing, except as
// tfn_plugin.compile agreed. The memory stays valid until the run is done.
typedef struct tfn_call {
  size_t struct_size;
  size_t argument_stride;
  const tfn_argument* inputs;
  const tfn_argument* outputs;
  // Never null. Another thread or a signal handler may set it. A loop must read
  // it atomically from time to time, and other long work should. If it is not
  // zero, the run gives TFN_CANCELLED, or first asks tfn_host.must_stop.
  const int32_t* cancel;
  // Null unless the host wants to know what each kernel took. A plugin that can
  // tell finishes the run, then calls tfn_host.add_timing for each.
  tfn_profile* profile;
} tfn_call;

// ------------------------------------------------------------------ The host

// Places for text, owned by the host.
typedef struct tfn_error tfn_error;
typedef struct tfn_text tfn_text;
// Named numbers about a device, owned by the host.
typedef struct tfn_figures tfn_figures;

enum {
  TFN_FIGURE_LIMIT = 1,    // Fixed, such as the size of the largest buffer.
  TFN_FIGURE_COUNTER = 2,  // A running total, such as of bytes uploaded.
};

// Valid for the life of the process. Strings are UTF-8, and are copied.
typedef struct tfn_host {
  size_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  // Says why the current function fails. `node_path` leads to the node at
  // fault, so that the user sees their own line: a node's index, then for each
  // level of nesting a region's index and a node's. `path_length` is 0 for no
  // node.
  void (*set_error)(tfn_error* error, const char* message,
                    const int32_t* node_path, size_t path_length);
  void (*append_text)(tfn_text* text, const char* more);
  // Makes room for at least `capacity` elements in an output list, and keeps
  // the first `length`. It may move the storage. Growth is geometric.
  tfn_status (*reserve_list)(tfn_list* list, int64_t capacity,
                             tfn_error* error);
  // How many threads, the caller's included, a device should compute with.
  int32_t (*thread_count)(void);
  // `kind` is a TFN_FIGURE_*, and `name` is in snake_case.
  void (*add_figure)(tfn_figures* figures, int32_t kind, const char* name,
                     int64_t value);
  // One kernel of a run. `node_path` is as for set_error, and `start_ns` counts
  // from the start of the run.
  void (*add_timing)(tfn_profile* profile, const char* kernel,
                     const int32_t* node_path, size_t path_length,
                     int64_t start_ns, int64_t duration_ns);
  // Since 1.1. For a run that has found its `cancel` set: if this gives 0, the
  // run goes on where it was, and otherwise it gives TFN_CANCELLED. Call it on
  // the thread that called `run`, with no lock held and no other thread at work
  // for the run: the host runs the program's signal handlers in it, and they
  // may call any function of the plugin, this `run` included.
  int32_t (*must_stop)(const tfn_call* call);
} tfn_host;

// ---------------------------------------------------------------- The plugin

// The plugin defines these.
typedef struct tfn_device tfn_device;
typedef struct tfn_executable tfn_executable;

enum {
  // The device computes on host memory, and its runs are done when they return.
  // The host does not call its memory functions.
  TFN_DEVICE_HOST_MEMORY = 1,
  // Since 1.1. Its runs give TFN_CANCELLED only if tfn_host.must_stop says so.
  // Without this, the host keeps the inputs of a loop whole, to start it again
  // after a signal.
  TFN_DEVICE_PAUSES = 2,
};

// The host sets `struct_size` and zeroes the rest. The plugin owns the strings
// and the device, for the life of the process.
typedef struct tfn_device_info {
  size_t struct_size;
  tfn_device* device;
  const char* type;         // Capitals, digits and "_": "CPU" gives /CPU:0.
  const char* description;  // One line, for people.
  uint32_t flags;           // TFN_DEVICE_*.
} tfn_device_info;

// Owned by the plugin, for the life of the process.
typedef struct tfn_plugin {
  size_t struct_size;
  uint32_t abi_major;
  uint32_t abi_minor;
  const char* name;

  // Called once each, in this order, after loading. Keep costly set-up for the
  // first use of a device. With no device to offer, fail and say what is
  // missing.
  tfn_status (*count_devices)(size_t* count, tfn_error* error);
  tfn_status (*get_device)(size_t index, tfn_device_info* info,
                           tfn_error* error);

  // For each node of `program`, leaves refusals[i] null to claim it, or points
  // it at the reason for refusing, a string that lives as long as the process.
  // Claiming an IF or WHILE claims all inside it. When one is refused, the host
  // runs it and offers each region as a program of its own.
  void (*claim)(tfn_device* device, const tfn_program* program,
                const char** refusals);

  // `sharing` has an entry for each output: -1, or the index of an input of the
  // same type that the host would like to overwrite with it. The plugin sets to
  // -1 those that it cannot do. For each pair that is left, a run gets either
  // separate memory or, when the host is its sole owner, the same buffer or
  // list for both. The host owns the result until `destroy_executable`.
  // Since 1.1, TFN_UNIMPLEMENTED refuses all nodes of the program after all,
  // and any other failure is reported to the user.
  tfn_status (*compile)(tfn_device* device, const tfn_program* program,
                        int32_t* sharing, tfn_executable** executable,
                        tfn_error* error);
  // Called when no run of it is pending.
  void (*destroy_executable)(tfn_executable* executable);

  // Runs the program, or puts it on the device's one in-order queue and sets
  // `*ticket`, which starts as 0 for "done". Tickets rise in queue order. A run
  // that can fail on its data gives a ticket only once it knows that it will
  // not, and one with a list output only once it has set the list's length. One
  // that fails for a reason other than its data or `cancel` must do so before
  // it writes to a shared buffer, so that variables stay whole.
  tfn_status (*run)(tfn_executable* executable, const tfn_call* call,
                    uint64_t* ticket, tfn_error* error);

  // Each function from here on may be null, or beyond `struct_size`, except
  // that a device without TFN_DEVICE_HOST_MEMORY needs the first five.

  // The host owns the memory until `deallocate`. `bytes` may be 0. Queued work
  // may still use memory that is deallocated.
  tfn_status (*allocate)(tfn_device* device, size_t bytes, void** handle,
                         tfn_error* error);
  void (*deallocate)(tfn_device* device, void* handle);
  // Copies, in queue order. Host memory is no longer used once they return.
  tfn_status (*upload)(tfn_device* device, const void* from, tfn_buffer to,
                       size_t bytes, tfn_error* error);
  tfn_status (*download)(tfn_device* device, tfn_buffer from, void* to,
                         size_t bytes, tfn_error* error);
  tfn_status (*copy)(tfn_device* device, tfn_buffer from, tfn_buffer to,
                     size_t bytes, tfn_error* error);

  // Blocks until the run with this ticket is done, and reports late errors of
  // it and of earlier runs. Needed if `run` gives tickets.
  tfn_status (*wait)(tfn_device* device, uint64_t ticket, tfn_error* error);

  // The weight will not be seen again. The id may be one the device never saw.
  void (*forget_weight)(tfn_device* device, uint64_t weight_id);

  // Lines for people: the kernels, what each fuses, and the memory they use.
  void (*describe)(tfn_executable* executable, tfn_text* text);

  // Gives the device's limits and counters, through tfn_host.add_figure.
  void (*report)(tfn_device* device, tfn_figures* figures);

  // Since 1.1. About how much memory the executable now keeps for itself alone,
  // between runs. The host destroys some when all together keep too much.
  size_t (*kept_bytes)(tfn_executable* executable);
} tfn_plugin;

// Called once. Returns the plugin's table even if the host's version is one it
// cannot work with: the host compares the two and tells the user.
__attribute__((visibility("default"))) const tfn_plugin* tfn_plugin_init(
    const tfn_host* host);

#ifdef __cplusplus
}  // extern "C"
#endif

// NOLINTEND(modernize-*,performance-enum-size)

#endif  // CORE_PLUGIN_ABI_H_
