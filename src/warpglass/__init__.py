"""Read NVIDIA GPU machine code (SASS) with no GPU and no CUDA toolkit."""
