---
# Cilium as the pod network, and in place of kube-proxy. For a new cluster only.
keel_cni: none
keel_kube_proxy: false
keel_charts_network:
  - name: cilium
    repo: https://helm.cilium.io
    chart: cilium
    version: 1.20.0
    namespace: kube-system
    timeout: 10m
    values:
      kubeProxyReplacement: "true"
      # Every node's own load balancer, so that no server is special.
      k8sServiceHost: 127.0.0.1
      k8sServicePort: "6444"
      # Its own pool, 10.0.0.0/8, would ignore keel_pod_cidr.
      ipam:
        mode: kubernetes
      # A second one would never start in a cluster of one node.
      operator:
        replicas: 1
      # The families of keel_pod_cidr.
      ipv4:
        enabled: "{{ recipe_ranges.ipv4 != '' }}"
      ipv6:
        enabled: "{{ recipe_ranges.ipv6 != '' }}"
      underlayProtocol: "{{ 'ipv4' if recipe_ranges.ipv4 else 'ipv6' }}"

recipe_ranges: "{{ keel_pod_cidr | default('') | kubekeel.cluster.pod_ranges }}"
