---
# ansible-builder build --tag registry.example.com/kubekeel-ee:1
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.19,<2.20
  ansible_runner:
    package_pip: ansible-runner>=2.4,<3
  galaxy: collections/requirements.yml
  system:
    - openssh-clients [platform:rpm]
    - skopeo [platform:rpm]
    - sshpass [platform:rpm]
additional_build_steps:
  # The stage that installs collections has none of the packages above.
  prepend_galaxy:
    - RUN $PKGMGR install -y git-core
