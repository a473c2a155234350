---
all:
  vars:
    lab_saved: true
server:
  hosts:
    s1:
    s2:
    s3:
agent:
  hosts:
    a1:
    a2:
