"""The implementation of the `lab` command."""
