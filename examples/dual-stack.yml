---
# Pods and Services get addresses of both families, and IPv4 is the first.
# For IPv6 first, turn both lists round. For IPv6 alone, leave the IPv4 ranges out.
all:
  vars:
    keel_pod_cidr: [10.42.0.0/16, "fd00:42::/56"]
    keel_service_cidr: [10.43.0.0/16, "fd00:43::/112"]
server:
  hosts:
    s1:
    s2:
    s3:
agent:
  hosts:
    a1:
