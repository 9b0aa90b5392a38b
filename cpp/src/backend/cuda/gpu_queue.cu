// The CUDA module: the only code that calls CUDA, and the only code that needs a GPU to be tested.
#include <cuda_runtime.h>

#include <string>
#include <type_traits>

#include "backend/cuda/queue.hpp"
#include "driftfit/errors.hpp"

namespace driftfit::backend::cuda {
namespace {

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // clears it, unless it has ruined the context
  throw DeviceError(std::string("CUDA failed to ") + action + ": " + cudaGetErrorString(status));
}

// Without the 1, ptxas may spill registers to fit more blocks on a multiprocessor.
template <class Body>
__global__ void __launch_bounds__(kBlockThreads, 1)
    run(const __grid_constant__ Body body, const LaunchShape shape) {
  body(Threads{shape, shape.joined ? 0 : static_cast<int>(blockIdx.x), false});
}

constexpr int kDevice = 0;

// The current device belongs to the thread, and other libraries set it too, so it is put back.
// If it cannot be set, the call that follows reports why.
class OnDevice {
 public:
  OnDevice() {
    cudaGetDevice(&before_);
    if (before_ != kDevice) cudaSetDevice(kDevice);
  }
  ~OnDevice() {
    if (before_ != kDevice) cudaSetDevice(before_);
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;

 private:
  int before_ = kDevice;
};

// It uses the first device that CUDA_VISIBLE_DEVICES lists, from whichever thread calls it.
class GpuQueue final : public Queue {
 public:
  GpuQueue() {
    int devices = 0;
    const cudaError_t status = cudaGetDeviceCount(&devices);
    if (status == cudaErrorInsufficientDriver || status == cudaErrorStubLibrary) {
      throw DeviceError("no GPU can be used: there is no NVIDIA driver for CUDA " +
                        std::to_string(CUDART_VERSION / 1000) + " or later");
    }
    check(status, "find a GPU");
    const OnDevice on_device;
    check(cudaDeviceGetAttribute(&multiprocessors_, cudaDevAttrMultiProcessorCount, kDevice),
          "describe the GPU");
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "create a stream");
  }

  // A destructor cannot report a failure, but one that matters also fails the next call.
  ~GpuQueue() override {
    const OnDevice on_device;
    cudaStreamDestroy(stream_);
  }

  int multiprocessors() const override { return multiprocessors_; }

  void* allocate(std::size_t bytes) override {
    const OnDevice on_device;
    void* memory = nullptr;
    const cudaError_t status = cudaMalloc(&memory, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      return nullptr;
    }
    check(status, "allocate memory");
    return memory;
  }

  void release(void* memory) noexcept override {
    const OnDevice on_device;
    cudaStreamSynchronize(stream_);
    cudaFree(memory);
  }

  void upload(void* to, const void* from, std::size_t bytes) override {
    copy(to, from, bytes, cudaMemcpyHostToDevice);
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    copy(to, from, bytes, cudaMemcpyDeviceToHost);
  }

  void zero(void* memory, std::size_t bytes) override {
    const OnDevice on_device;
    check(cudaMemsetAsync(memory, 0, bytes, stream_), "clear memory");
  }

  void launch(const Kernel& kernel, LaunchShape shape) override {
    std::visit([&](const auto& body) { launch_body(body, shape); }, kernel);
  }

 private:
  void copy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind direction) {
    const OnDevice on_device;
    check(cudaMemcpyAsync(to, from, bytes, direction, stream_), "copy memory");
    check(cudaStreamSynchronize(stream_), "finish its work");
  }

  template <class Body>
  void launch_body(Body body, LaunchShape shape) {
    static_assert(std::is_trivially_copyable_v<Body> && sizeof(Body) + sizeof(LaunchShape) <= 4096);
    const OnDevice on_device;
    const void* const entry = reinterpret_cast<const void*>(&run<Body>);
    void* arguments[] = {&body, &shape};
    const dim3 blocks(shape.blocks), threads(kBlockThreads);
    check(shape.joined ? cudaLaunchCooperativeKernel(entry, blocks, threads, arguments, 0, stream_)
                       : cudaLaunchKernel(entry, blocks, threads, arguments, 0, stream_),
          "launch a kernel");
  }

  int multiprocessors_ = 0;
  cudaStream_t stream_ = nullptr;
};

}  // namespace
}  // namespace driftfit::backend::cuda

extern "C" __attribute__((visibility("default"))) driftfit::backend::cuda::Queue*
driftfit_kernels_cuda() {
  return new driftfit::backend::cuda::GpuQueue;
}
