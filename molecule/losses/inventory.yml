---
server:
  hosts:
    s1:
      # An added address, which the host loses at its next boot.
      keel_node_ip: 192.168.77.210
agent:
  hosts:
    a1:
