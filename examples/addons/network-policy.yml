---
# Enforces NetworkPolicies on the built-in network. The kernel needs the module nft_queue.
# The chart is in no repository, so first:
#   git clone --branch v1.1.1 https://github.com/kubernetes-sigs/kube-network-policies
keel_charts:
  - name: kube-network-policies
    chart: kube-network-policies/charts/kube-network-policies
    namespace: kube-system
    values:
      # Its image does not know the flags that the chart would add.
      adminNetworkPolicy: false
