"""From the graph dialects to `linalg` and `scf` on buffers. Each op has one rule, for all targets."""
