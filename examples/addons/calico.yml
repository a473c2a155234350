---
# Calico as the pod network, over VXLAN. For a new cluster only.
keel_cni: none
keel_charts:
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
        calicoNetwork:
          bgp: Disabled
          # As kube-proxy's mode.
          linuxDataplane: Nftables
          # The first address that it finds may be keel_api_vip.
          nodeAddressAutodetectionV4: {kubernetes: NodeInternalIP}
          ipPools:
            - cidr: "{{ keel_pod_cidr | default('10.42.0.0/16') }}"
              encapsulation: VXLAN
