#include "support/parallel.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "driftfit/errors.hpp"
#include "driftfit/execution.hpp"
#include "support/text.hpp"

namespace driftfit {
namespace {

constexpr int kMostThreads = 1024;

struct TaskList {
  std::size_t tasks;
  const std::function<void(std::size_t, int)>* body;
  std::atomic<std::size_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr failure = nullptr;

  void work(int worker) {
    try {
      for (std::size_t task = next++; task < tasks; task = next++) (*body)(task, worker);
    } catch (...) {
      next = tasks;
      if (!failed.exchange(true)) failure = std::current_exception();
    }
  }
};

class Pool {
 public:
  const pid_t process = getpid();

  void run(TaskList& list, int threads) {
    if (busy_.exchange(true)) {
      list.work(0);
      return;
    }
    {
      const std::scoped_lock lock(mutex_);
      for (; started_ < threads - 1; ++started_) std::thread(&Pool::serve, this).detach();
      list_ = &list;
      seats_ = threads - 1;
    }
    wake_.notify_all();
    list.work(0);
    std::unique_lock lock(mutex_);
    seats_ = 0;
    done_.wait(lock, [&] { return working_ == 0; });
    busy_ = false;
  }

 private:
  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      wake_.wait(lock, [&] { return seats_ > 0; });
      const int worker = seats_--;
      TaskList* const list = list_;
      ++working_;
      lock.unlock();
      list->work(worker);
      lock.lock();
      if (--working_ == 0) done_.notify_one();
    }
  }

  std::atomic<bool> busy_{false};
  std::mutex mutex_;
  std::condition_variable wake_, done_;
  TaskList* list_ = nullptr;
  int started_ = 0, seats_ = 0, working_ = 0;
};

// Never destroyed, as its threads outlive static objects. A forked child has none of those
// threads, so it starts a pool of its own.
Pool& pool() {
  static std::atomic<Pool*> current{new Pool};
  if (current.load()->process != getpid()) current = new Pool;
  return *current;
}

}  // namespace

int Execution::thread_count() const {
  require<InputError>(threads >= 0 && threads <= kMostThreads, "threads is ", threads,
                      ", but must lie between 0 and ", kMostThreads);
  if (threads > 0) return threads;
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

void parallel_for(std::size_t tasks, int threads,
                  const std::function<void(std::size_t, int)>& body) {
  TaskList list{.tasks = tasks, .body = &body};
  if (threads > 1 && tasks > 1) {
    pool().run(list, static_cast<int>(std::min(tasks, static_cast<std::size_t>(threads))));
  } else {
    list.work(0);
  }
  if (list.failure) std::rethrow_exception(list.failure);
}

}  // namespace driftfit
