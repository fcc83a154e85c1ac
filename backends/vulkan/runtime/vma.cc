// Vulkan Memory Allocator is one header, which is compiled here.

#define VMA_IMPLEMENTATION
#include <cstdio>

#include "vma/vk_mem_alloc.h"
