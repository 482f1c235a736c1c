"""The home of the CUDA kernels. The `edge` preset folds into standard operators and needs none."""
