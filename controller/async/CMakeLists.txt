transom_library(async
  SOURCES alarm.cc asio.cc offload.cc
  PUBLIC transom_common Boost::headers OpenSSL::SSL Threads::Threads)
target_compile_definitions(transom_async PUBLIC BOOST_ASIO_SEPARATE_COMPILATION)
# GCC takes Asio's recycled coroutine frames for a mismatch.
target_compile_options(transom_async PUBLIC $<$<CXX_COMPILER_ID:GNU>:-Wno-mismatched-new-delete>)
