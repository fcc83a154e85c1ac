// How Python holds the core's graphs and traces.

#ifndef FRONTENDS_PYTHON_NATIVE_GRAPH_H_
#define FRONTENDS_PYTHON_NATIVE_GRAPH_H_

#include "core/trace/concrete_function.h"

namespace tfn::python {

struct GraphRef {
  GraphPtr graph;
};

struct TraceRef {
  ConcreteFunctionPtr function;
};

}  // namespace tfn::python

#endif  // FRONTENDS_PYTHON_NATIVE_GRAPH_H_
