"""A cluster in memory, for all unit tests. tests/contracts holds each fake to the real thing."""
