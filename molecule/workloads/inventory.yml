---
server:
  hosts:
    s1:
agent:
  hosts:
    a1:
    a2:
others:
  hosts:
    depot:
      lab_image: services
