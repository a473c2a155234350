---
server:
  hosts:
    Web-01.Example.COM:
      lab_image: bare
      ansible_user: ops
agent:
  hosts:
    old:
      lab_image: bare-12
