---
all:
  vars:
    lab_family: ipv6
    keel_pod_cidr: "fd00:42::/56"
    keel_service_cidr: "fd00:43::/112"
    keel_api_vip: "fd00:77::200"
server:
  hosts:
    s1:
    s2:
    s3:
