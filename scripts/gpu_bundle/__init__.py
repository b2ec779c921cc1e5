"""What a GPU bundle's `run` is made of. It needs only Python's standard library."""
