//! SYCL-style queues bridged to native CUDA.
