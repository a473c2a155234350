"""Random operations under random faults, behind `make soak`. See docs/soak.md."""
