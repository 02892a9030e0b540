"""What drivers send to a GPU: push buffers, macros, launch descriptors and shader program headers."""
