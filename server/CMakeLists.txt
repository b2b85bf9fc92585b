warptune_library(service
  SOURCES catalog.cc home.cc job_queue.cc lookup.cc priors.cc service.cc standings.cc
          tuning_job.cc workshop.cc
  USES warptune_db warptune_formats warptune_measure)

# gRPC's headers are slow to compile, so only these two files see them.
add_library(warptune_rpc STATIC rpc_client.cc rpc_server.cc)
target_link_libraries(warptune_rpc
  PUBLIC warptune_service
  PRIVATE warptune_stubs gRPC::grpc++_reflection spdlog::spdlog)
