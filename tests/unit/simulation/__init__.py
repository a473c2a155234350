"""The real steps on a fake cluster, under faults that a seed chooses. See docs/lab.md."""
