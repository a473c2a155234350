---
namespace: kubekeel
name: cluster
version: 0.2.0
readme: README.md
description: Highly available upstream Kubernetes, where no node is special and every secret can be replaced.
authors:
  - The kubekeel.cluster developers
license:
  - GPL-3.0-or-later
tags:
  - infrastructure
  - linux
  - kubernetes
  - etcd
build_ignore:
  - ".*"
  - "*.tar.gz"
  - Makefile
  - molecule
  - pyproject.toml
  - requirements-dev.txt
  - tests
  - tools
  # What the commands in the README and the docs leave in a clone. Much of it is secret.
  - "*.bak"
  - "*.db"
  - "*.db.age"
  - "*.kubeconfig"
  - "*.token"
  - awx/context
  - group_vars
  - host_vars
  - inventory*
  - kubekeel-bundle
  - status.json
  - token*
