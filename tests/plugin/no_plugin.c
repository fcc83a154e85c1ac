// A library that is no plugin.

__attribute__((visibility("default"))) int Answer(void) { return 42; }
