---
all:
  vars:
    keel_ephemeral_timeout: 2m
server:
  hosts:
    s1:
agent:
  hosts:
    a1:
