"""Random operations under random faults, behind `make soak`. See docs/performance.md."""
