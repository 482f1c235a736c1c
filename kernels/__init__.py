"""The CUDA kernels, each with its reference twin, and the three ways to reach them."""
