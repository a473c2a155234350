---
all:
  vars:
    keel_pod_cidr: [10.42.0.0/16, "fd00:42::/56"]
    keel_service_cidr: [10.43.0.0/16, "fd00:43::/112"]
    keel_monitoring: true
server:
  hosts:
    s1:
agent:
  hosts:
    a1:
    a2:
