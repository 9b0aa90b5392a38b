#include <dlfcn.h>

#include <filesystem>

#include "backend/cuda/queue.hpp"
#include "driftfit/errors.hpp"
#include "support/text.hpp"

namespace driftfit::backend::cuda {
namespace {

using Entry = Queue* (*)();

// The module lies beside this library.
Entry load_entry() {
  Dl_info self{};
  require<DeviceError>(dladdr(reinterpret_cast<void*>(&load_entry), &self) != 0,
                       "cannot find the driftfit library's own folder");
  const auto path = std::filesystem::path(self.dli_fname).replace_filename("libdriftfit_cuda.so");
  require<DeviceError>(std::filesystem::exists(path),
                       "no GPU can be used: this driftfit was built without CUDA; "
                       "build it with nvcc on the PATH");
  void* const module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = module == nullptr ? nullptr : dlsym(module, "driftfit_kernels_cuda");
  if (entry == nullptr) throw DeviceError(text("cannot load the CUDA module: ", dlerror()));
  return reinterpret_cast<Entry>(entry);
}

}  // namespace

std::unique_ptr<Queue> open_gpu_queue() {
  static const Entry entry = load_entry();
  return std::unique_ptr<Queue>(entry());
}

}  // namespace driftfit::backend::cuda
