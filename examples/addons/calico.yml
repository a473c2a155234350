---
# Calico as the pod network, over VXLAN. For a new cluster only.
keel_cni: none
keel_charts_network:
  # Helm's record of it takes nine tenths of a Secret's 1 MiB. If a later version outgrows that, use keel_manifests.
  - name: calico-crds
    repo: https://docs.tigera.io/calico/charts
    chart: crd.projectcalico.org.v1
    version: v3.32.1
    namespace: tigera-operator
  - name: calico
    repo: https://docs.tigera.io/calico/charts
    chart: tigera-operator
    version: v3.32.1
    namespace: tigera-operator
    timeout: 10m
    values:
      installation:
        calicoNetwork: "{{ recipe_network | combine(recipe_ipv4, recipe_ipv6, list_merge='append') }}"

recipe_network:
  bgp: Disabled
  # As kube-proxy's mode.
  linuxDataplane: Nftables
# Each range of keel_pod_cidr gets a pool. The first address that Calico would find by itself may be keel_api_vip.
recipe_ranges: "{{ keel_pod_cidr | default('') | kubekeel.cluster.pod_ranges }}"
recipe_ipv4: >-
  {{ {'nodeAddressAutodetectionV4': recipe_address, 'ipPools': [recipe_pool | combine({'cidr': recipe_ranges.ipv4})]}
     if recipe_ranges.ipv4 else {} }}
recipe_ipv6: >-
  {{ {'nodeAddressAutodetectionV6': recipe_address, 'ipPools': [recipe_pool | combine({'cidr': recipe_ranges.ipv6})]}
     if recipe_ranges.ipv6 else {} }}
recipe_address: {kubernetes: NodeInternalIP}
recipe_pool: {encapsulation: VXLAN, natOutgoing: Enabled}
