// Linked with the fake driver, this is a libcuda.so.1 that FFmpeg will load. At the exit, it prints
// what the fake has seen.

#include <stdio.h>

const char *fake_report(const char *topic);

__attribute__((destructor)) static void report(void) {
    const char *topics[] = {"violations", "live", "calls"};
    for (int index = 0; index < 3; index++)
        fprintf(stderr, "<%s>%s</%s>\n", topics[index], fake_report(topics[index]), topics[index]);
}

// FFmpeg looks these up, but calls none of them here. 801 is CUDA_ERROR_NOT_SUPPORTED.
#define LACKING(name) int name(void) { return 801; }
LACKING(cuArray3DCreate_v2) LACKING(cuArrayCreate_v2) LACKING(cuArrayDestroy) LACKING(cuCtxSetLimit)
LACKING(cuDeviceComputeCapability) LACKING(cuDevicePrimaryCtxGetState) LACKING(cuDevicePrimaryCtxRelease)
LACKING(cuDevicePrimaryCtxReset) LACKING(cuDevicePrimaryCtxSetFlags) LACKING(cuGLGetDevices_v2)
LACKING(cuGetErrorName) LACKING(cuGetErrorString) LACKING(cuGraphicsGLRegisterImage)
LACKING(cuGraphicsMapResources) LACKING(cuGraphicsResourceGetMappedPointer_v2)
LACKING(cuGraphicsSubResourceGetMappedArray) LACKING(cuGraphicsUnmapResources)
LACKING(cuGraphicsUnregisterResource) LACKING(cuLinkAddData) LACKING(cuLinkComplete) LACKING(cuLinkCreate)
LACKING(cuLinkDestroy) LACKING(cuMemAllocManaged) LACKING(cuMemAllocPitch_v2) LACKING(cuMemcpy)
LACKING(cuMemcpy2D_v2) LACKING(cuMemcpyAsync) LACKING(cuMemcpyDtoD_v2) LACKING(cuMemcpyDtoH_v2)
LACKING(cuMemcpyHtoD_v2) LACKING(cuModuleGetGlobal) LACKING(cuModuleLoadData) LACKING(cuStreamAddCallback)
