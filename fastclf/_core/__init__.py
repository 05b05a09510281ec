"""What all compiled code stands on: JIT policy, threads, vectors and input checks."""
