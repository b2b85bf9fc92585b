#pragma once

namespace warptune {

// The life of a worker process: answers its parent's requests until the parent goes.
[[noreturn]] void ServeAsWorker();

}  // namespace warptune
