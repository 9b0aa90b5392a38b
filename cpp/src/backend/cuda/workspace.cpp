#include "backend/cuda/workspace.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>

#include "driftfit/errors.hpp"
#include "support/text.hpp"

namespace driftfit::backend::cuda {
namespace {

constexpr std::size_t kMostIdleBytes = std::size_t{1} << 28;
constexpr std::size_t kMostResidentBytes = std::size_t{1} << 28;
constexpr std::size_t kMostResidents = 4096;

using Workspaces = std::vector<std::unique_ptr<Workspace>>;

struct Pool {
  std::mutex mutex;
  std::map<Device, Workspaces> idle;
  std::map<Device, std::function<std::unique_ptr<Queue>()>> open{
      {Device::kCuda, open_gpu_queue},
      {Device::kEmulated, [] { return std::make_unique<EmulatedQueue>(); }}};

  void clear() {
    const std::scoped_lock lock(mutex);
    idle.clear();
  }
};

// Never destroyed, as CUDA may shut down before static objects do.
Pool& pool() {
  static Pool* const instance = new Pool;
  return *instance;
}

// One of four sizes in each octave, so that a buffer suits the next evaluation too.
std::size_t size_class(std::size_t bytes) {
  const std::size_t unit = std::max<std::size_t>(std::bit_floor(bytes) / 4, 256);
  return std::max((bytes + unit - 1) / unit * unit, unit);
}

}  // namespace

void Recycle::operator()(void* memory) const { workspace->idle_.emplace(bytes, memory); }

std::shared_ptr<Workspace> Workspace::borrow(Device device) {
  const std::scoped_lock lock(pool().mutex);
  Workspaces& idle = pool().idle[device];
  if (idle.empty()) idle.push_back(std::make_unique<Workspace>(pool().open.at(device)()));
  idle.back()->begin_loan();
  Workspace* const lent = idle.back().release();
  idle.pop_back();
  return {lent, [device](Workspace* workspace) {
            const std::scoped_lock again(pool().mutex);
            pool().idle[device].emplace_back(workspace);
          }};
}

void Workspace::use_queues(Device device, std::function<std::unique_ptr<Queue>()> open) {
  pool().clear();
  const std::scoped_lock lock(pool().mutex);
  pool().open[device] = std::move(open);
}

Workspace::~Workspace() {
  residents_.clear();
  release_idle();
}

void Workspace::begin_loan() {
  std::size_t bytes = 0;
  for (const auto& [key, resident] : residents_) bytes += resident.bytes;
  if (bytes > kMostResidentBytes || residents_.size() > kMostResidents) {
    std::erase_if(residents_, [&](const auto& one) { return one.second.checked_in_loan < loan_; });
  }
  ++loan_;
}

void Workspace::release_idle() {
  for (const auto& [bytes, memory] : idle_) queue_->release(memory);
  idle_.clear();
}

Buffer<void> Workspace::allocate_bytes(std::size_t bytes) {
  bytes = size_class(bytes);
  if (const auto fit = idle_.lower_bound(bytes); fit != idle_.end() && fit->first <= 2 * bytes) {
    const auto node = idle_.extract(fit);
    return {node.mapped(), {this, node.key()}};
  }
  std::size_t idle_bytes = 0;
  for (const auto& [size, memory] : idle_) idle_bytes += size;
  if (idle_bytes > kMostIdleBytes) release_idle();
  void* memory = queue_->allocate(bytes);
  if (memory == nullptr) {
    release_idle();
    pool().clear();
    memory = queue_->allocate(bytes);
  }
  require<DeviceError>(memory != nullptr, "the GPU has too little memory for another ",
                       roughly(static_cast<double>(bytes) / 1e6),
                       " MB; use fewer threads or a smaller memory budget");
  return {memory, {this, bytes}};
}

Workspace::Bytes Workspace::find_resident(Bytes host, Derive derive) {
  Resident& own = residents_[{host.data(), host.size(), reinterpret_cast<const void*>(derive)}];
  const auto same = [&] {
    return host.empty() || std::memcmp(host.data(), own.source.data(), host.size()) == 0;
  };
  if (!own.copy || (own.checked_in_loan < loan_ && !same())) {
    own.copy.reset();
    std::vector<std::int32_t> derived;
    if (derive != nullptr) {
      derived = derive({reinterpret_cast<const std::int32_t*>(host.data()), host.size() / 4});
    }
    const Bytes content = derive == nullptr ? host : std::as_bytes(std::span(derived));
    own.source.assign(host.begin(), host.end());
    own.bytes = content.size();
    own.copy = copy_of(content);
  }
  own.checked_in_loan = loan_;
  return {own.copy.get(), own.bytes};
}

Workspace::Indices Workspace::resident(Indices host, Derive derive) {
  const Bytes found = find_resident(std::as_bytes(host), derive);
  return {reinterpret_cast<const std::int32_t*>(found.data()), found.size() / 4};
}

}  // namespace driftfit::backend::cuda
