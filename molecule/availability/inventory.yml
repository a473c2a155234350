---
all:
  vars:
    lab_saved: true
    keel_api_vip: 192.168.77.200
server:
  hosts:
    s1:
    s2:
    s3:
agent:
  hosts:
    a1:
