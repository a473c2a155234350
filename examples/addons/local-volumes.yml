---
# The default StorageClass. A volume is a directory on one node: it is lost with that node, and in no snapshot.
keel_charts:
  - name: local-path-provisioner
    chart: oci://ghcr.io/rancher/local-path-provisioner/charts/local-path-provisioner
    version: 0.0.37
    namespace: local-path-storage
    values:
      storageClass:
        defaultClass: true
      nodePathMap:
        - node: DEFAULT_PATH_FOR_NON_LISTED_NODES
          paths: [/var/lib/local-path-provisioner]
