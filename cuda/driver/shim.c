#include "shim.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

// The values of cuda.h, so that building needs no toolkit.
enum {
  CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16,
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75,
  CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76,
  CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97,
  CU_EVENT_DEFAULT = 0,
  CU_EVENT_DISABLE_TIMING = 2,
  CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
  CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
  CU_MEMHOSTALLOC_DEVICEMAP = 2,
  CU_MEMPOOL_ATTR_RELEASE_THRESHOLD = 4,
  CU_STREAM_NON_BLOCKING = 1,
  CUDA_ERROR_NOT_READY = 600,
};

// The driver's functions and their parameters. All return a CUresult.
#define FUNCTIONS(F)                                                                                            \
  F(cuInit, unsigned)                                                                                           \
  F(cuDriverGetVersion, int*)                                                                                   \
  F(cuGetErrorName, int, const char**)                                                                          \
  F(cuGetErrorString, int, const char**)                                                                        \
  F(cuDeviceGetCount, int*)                                                                                     \
  F(cuDeviceGet, int*, int)                                                                                     \
  F(cuDeviceGetName, char*, int, int)                                                                           \
  F(cuDeviceGetAttribute, int*, int, int)                                                                       \
  F(cuDeviceTotalMem_v2, size_t*, int)                                                                          \
  F(cuDeviceGetDefaultMemPool, wf_handle*, int)                                                                 \
  F(cuDevicePrimaryCtxRetain, wf_handle*, int)                                                                  \
  F(cuDevicePrimaryCtxRelease_v2, int)                                                                          \
  F(cuCtxSetCurrent, wf_handle)                                                                                 \
  F(cuCtxSynchronize, void)                                                                                     \
  F(cuStreamCreate, wf_handle*, unsigned)                                                                       \
  F(cuStreamDestroy_v2, wf_handle)                                                                              \
  F(cuStreamQuery, wf_handle)                                                                                   \
  F(cuStreamSynchronize, wf_handle)                                                                             \
  F(cuStreamWaitEvent, wf_handle, wf_handle, unsigned)                                                          \
  F(cuEventCreate, wf_handle*, unsigned)                                                                        \
  F(cuEventRecord, wf_handle, wf_handle)                                                                        \
  F(cuEventQuery, wf_handle)                                                                                    \
  F(cuEventSynchronize, wf_handle)                                                                              \
  F(cuEventElapsedTime, float*, wf_handle, wf_handle)                                                           \
  F(cuEventDestroy_v2, wf_handle)                                                                               \
  F(cuMemGetInfo_v2, size_t*, size_t*)                                                                          \
  F(cuMemPoolSetAttribute, wf_handle, int, void*)                                                               \
  F(cuMemPoolTrimTo, wf_handle, size_t)                                                                         \
  F(cuMemAllocFromPoolAsync, wf_address*, size_t, wf_handle, wf_handle)                                         \
  F(cuMemFreeAsync, wf_address, wf_handle)                                                                      \
  F(cuMemHostAlloc, void**, size_t, unsigned)                                                                   \
  F(cuMemHostGetDevicePointer_v2, wf_address*, void*, unsigned)                                                 \
  F(cuMemFreeHost, void*)                                                                                       \
  F(cuMemcpyHtoDAsync_v2, wf_address, const void*, size_t, wf_handle)                                           \
  F(cuMemcpyDtoHAsync_v2, void*, wf_address, size_t, wf_handle)                                                 \
  F(cuMemcpyDtoDAsync_v2, wf_address, wf_address, size_t, wf_handle)                                            \
  F(cuMemsetD8Async, wf_address, unsigned char, size_t, wf_handle)                                              \
  F(cuModuleLoadData, wf_handle*, const void*)                                                                  \
  F(cuModuleUnload, wf_handle)                                                                                  \
  F(cuModuleGetFunction, wf_handle*, wf_handle, const char*)                                                    \
  F(cuFuncGetAttribute, int*, int, wf_handle)                                                                   \
  F(cuFuncSetAttribute, wf_handle, int, int)                                                                    \
  F(cuOccupancyMaxActiveBlocksPerMultiprocessor, int*, wf_handle, int, size_t)                                  \
  F(cuLaunchKernel, wf_handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, wf_handle, \
    void**, void**)

#define DECLARE(name, ...) static int (*name)(__VA_ARGS__);
FUNCTIONS(DECLARE)

// `a ?: b` is the first failure of the two calls, and does not make the second after one.

int wf_bind(char* message, size_t message_bytes) {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
#define BIND(name, ...) &&(name = dlsym(library, #name))
  if (library FUNCTIONS(BIND)) return WF_BOUND;
  snprintf(message, message_bytes, "%s", dlerror());
  return library ? WF_NO_SYMBOL : WF_NO_LIBRARY;
}

const char* wf_error_name(int status) {
  const char* name;
  return cuGetErrorName(status, &name) ? "unknown error" : name;
}

const char* wf_error_text(int status) {
  const char* text;
  return cuGetErrorString(status, &text) ? "no description" : text;
}

int wf_init(int* device_count) { return cuInit(0) ?: cuDeviceGetCount(device_count); }

int wf_driver_version(void) {
  int version;
  return cuDriverGetVersion && !cuDriverGetVersion(&version) ? version : 0;
}

int wf_describe(int ordinal, wf_device* d) {
  return cuDeviceGet(&d->device, ordinal)
             ?: cuDeviceGetName(d->name, sizeof d->name, d->device)
             ?: cuDeviceGetAttribute(&d->major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, d->device)
             ?: cuDeviceGetAttribute(&d->minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, d->device)
             ?: cuDeviceGetAttribute(&d->multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, d->device)
             ?: cuDeviceGetAttribute(&d->shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, d->device)
             ?: cuDeviceTotalMem_v2(&d->memory_bytes, d->device);
}

int wf_open(int ordinal, wf_device* d) {
  int status = wf_describe(ordinal, d) ?: cuDevicePrimaryCtxRetain(&d->context, d->device);
  if (status) return status;
  // Otherwise the pool gives its memory back at every wait, and each operator pays to map it again.
  uint64_t keep_all = UINT64_MAX;
  status = cuCtxSetCurrent(d->context)
               ?: cuDeviceGetDefaultMemPool(&d->pool, d->device)
               ?: cuMemPoolSetAttribute(d->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all);
  if (status) cuDevicePrimaryCtxRelease_v2(d->device);
  return status;
}

int wf_close(const wf_device* d) { return cuDevicePrimaryCtxRelease_v2(d->device); }

int wf_trim(wf_handle context, wf_handle pool) {
  return cuCtxSetCurrent(context) ?: cuCtxSynchronize() ?: cuMemPoolTrimTo(pool, 0);
}

int wf_context_sync(wf_handle context) { return cuCtxSetCurrent(context) ?: cuCtxSynchronize(); }

int wf_free_bytes(wf_handle context, size_t* bytes) {
  size_t total;
  return cuCtxSetCurrent(context) ?: cuMemGetInfo_v2(bytes, &total);
}

int wf_pool_keep(wf_handle context, wf_handle pool, uint64_t bytes) {
  return cuCtxSetCurrent(context) ?: cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes);
}

int wf_stream_create(wf_handle context, wf_handle* stream) {
  return cuCtxSetCurrent(context) ?: cuStreamCreate(stream, CU_STREAM_NON_BLOCKING);
}

int wf_stream_destroy(wf_handle context, wf_handle stream) {
  return cuCtxSetCurrent(context) ?: cuStreamDestroy_v2(stream);
}

// The driver waits by spinning. Past a few such threads they would take the cores from the calls that have work to do.
enum { MOST_SPINNING = 4, NAP_NANOSECONDS = 100 * 1000 };

static int wait_for(wf_handle what, int (*synchronize)(wf_handle), int (*query)(wf_handle)) {
  static atomic_int spinning;
  for (;;) {
    const int status = atomic_fetch_add(&spinning, 1) < MOST_SPINNING ? synchronize(what) : query(what);
    atomic_fetch_sub(&spinning, 1);
    if (status != CUDA_ERROR_NOT_READY) return status;
    nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
  }
}

int wf_stream_sync(wf_handle context, wf_handle stream) {
  return cuCtxSetCurrent(context) ?: wait_for(stream, cuStreamSynchronize, cuStreamQuery);
}

int wf_stream_wait(wf_handle context, wf_handle stream, wf_handle event) {
  return cuCtxSetCurrent(context) ?: cuStreamWaitEvent(stream, event, 0);
}

int wf_event_create(wf_handle context, int timed, wf_handle* event) {
  return cuCtxSetCurrent(context) ?: cuEventCreate(event, timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING);
}

int wf_event_record(wf_handle context, wf_handle event, wf_handle stream) {
  return cuCtxSetCurrent(context) ?: cuEventRecord(event, stream);
}

int wf_event_sync(wf_handle context, wf_handle event) {
  return cuCtxSetCurrent(context) ?: wait_for(event, cuEventSynchronize, cuEventQuery);
}

int wf_event_elapsed(wf_handle context, wf_handle start, wf_handle end, float* milliseconds) {
  return wf_event_sync(context, start) ?: cuEventSynchronize(end) ?: cuEventElapsedTime(milliseconds, start, end);
}

int wf_event_destroy(wf_handle context, wf_handle event) {
  return cuCtxSetCurrent(context) ?: cuEventDestroy_v2(event);
}

int wf_device_alloc(wf_handle context, wf_handle pool, wf_handle stream, size_t bytes, wf_address* address) {
  return cuCtxSetCurrent(context) ?: cuMemAllocFromPoolAsync(address, bytes, pool, stream);
}

int wf_device_free(wf_handle context, wf_handle stream, wf_address address) {
  return cuCtxSetCurrent(context) ?: cuMemFreeAsync(address, stream);
}

int wf_pinned_alloc(wf_handle context, size_t bytes, void** host, wf_address* address) {
  int status = cuCtxSetCurrent(context) ?: cuMemHostAlloc(host, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
  if (!status && (status = cuMemHostGetDevicePointer_v2(address, *host, 0))) cuMemFreeHost(*host);
  return status;
}

int wf_pinned_free(wf_handle context, void* host) { return cuCtxSetCurrent(context) ?: cuMemFreeHost(host); }

int wf_device_copy(wf_handle context, wf_handle stream, wf_address dst, wf_address src, size_t bytes) {
  return cuCtxSetCurrent(context) ?: cuMemcpyDtoDAsync_v2(dst, src, bytes, stream);
}

int wf_device_fill(wf_handle context, wf_handle stream, wf_address dst, unsigned char value, size_t bytes) {
  return cuCtxSetCurrent(context) ?: cuMemsetD8Async(dst, value, bytes, stream);
}

int wf_stage_upload(wf_handle context, wf_handle stream, wf_stage stage, wf_address dst, const void* src,
                    size_t bytes) {
  const int status = wf_event_sync(context, stage.event);
  if (status) return status;
  memcpy(stage.host, src, bytes);
  return cuMemcpyHtoDAsync_v2(dst, stage.host, bytes, stream) ?: cuEventRecord(stage.event, stream);
}

int wf_pinned_upload(wf_handle context, wf_handle stream, wf_address dst, const void* pinned, size_t bytes) {
  return cuCtxSetCurrent(context) ?: cuMemcpyHtoDAsync_v2(dst, pinned, bytes, stream);
}

int wf_pinned_download(wf_handle context, wf_handle stream, void* pinned, wf_address src, size_t bytes) {
  return cuCtxSetCurrent(context) ?: cuMemcpyDtoHAsync_v2(pinned, src, bytes, stream);
}

int wf_module_load(wf_handle context, const void* image, const char* name, int shared_bytes, wf_handle* module,
                   wf_handle* function) {
  int status = cuCtxSetCurrent(context) ?: cuModuleLoadData(module, image);
  if (status) return status;
  int static_bytes;
  status = cuModuleGetFunction(function, *module, name)
               ?: cuFuncGetAttribute(&static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, *function)
               ?: cuFuncSetAttribute(*function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                     shared_bytes - static_bytes);
  if (status) cuModuleUnload(*module);
  return status;
}

int wf_module_unload(wf_handle context, wf_handle module) { return cuCtxSetCurrent(context) ?: cuModuleUnload(module); }

int wf_occupancy(wf_handle context, wf_handle function, int threads, size_t shared_bytes, int* blocks) {
  return cuCtxSetCurrent(context)
             ?: cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
}

int wf_launch(wf_handle context, wf_handle stream, wf_handle function, unsigned blocks, unsigned threads,
              unsigned shared_bytes, void* args) {
  // The driver copies the one parameter before it returns.
  return cuCtxSetCurrent(context)
             ?: cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, shared_bytes, stream, &args, NULL);
}
