warptune_library(runtime
  SOURCES cpu_device.cc cpu_info.cc device.cc dtype.cc expression.cc functions.cc gpu_device.cc
          gpu_driver.cc launch.cc layout.cc operators.cc thread_pool.cc value.cc
  USES warptune_base warptune_proto)
