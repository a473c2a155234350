"""The benchmark behind `make bench`. See docs/performance.md."""
