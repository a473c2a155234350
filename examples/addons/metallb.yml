---
# Addresses for Services of the type LoadBalancer. Put free addresses of the nodes' network into metallb-pool.yaml, and
# copy that beside your inventory. With a firewall, open 7946/tcp and 7946/udp between the nodes.
keel_charts:
  - name: metallb
    repo: https://metallb.github.io/metallb
    chart: metallb
    version: 0.16.1
    namespace: metallb-system
    values:
      # Only BGP needs it.
      frrk8s:
        enabled: false
keel_manifests: ["{{ inventory_dir }}/metallb-pool.yaml"]
