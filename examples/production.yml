---
# Three servers behind a virtual address, with some settings of real clusters. production.ini says the same.
all:
  vars:
    keel_cluster_name: production
    keel_kubernetes_version: "1.36.7"
    keel_api_vip: 192.0.2.100
    keel_tls_sans: [api.example.com, k8s.example.com]
    keel_audit_log: true
    keel_snapshot_retention: 28
    keel_apiserver_args:
      event-ttl: 2h
    keel_registry_mirrors:
      docker.io: [https://mirror.example.com]
server:
  hosts:
    s1:
    s2:
    s3:
agent:
  hosts:
    a1:
    a2:
      keel_node_labels: {gpu: "true"}
      keel_node_taints: ["gpu:NoSchedule"]
