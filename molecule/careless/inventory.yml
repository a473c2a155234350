---
all:
  vars:
    lab_saved: true
    # Room for four nodes.
    keel_pod_cidr: 10.42.0.0/22
server:
  hosts:
    s1:
    s2:
    s3:
agent:
  hosts:
    a1:
