"""A cluster that the real kubeadm builds, for `adopt` to take over."""
