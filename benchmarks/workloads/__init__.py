"""Each module lists its WORKLOADS, and imports its peers only inside the contestants."""
