---
# ansible-playbook -i INVENTORY kubekeel.cluster.maintain -e keel_maintenance_tasks=examples/maintenance/patch.yml
- name: Install the operating system's updates
  ansible.builtin.apt:
    update_cache: true
    upgrade: safe
    lock_timeout: 300
  environment:
    # needrestart would restart the cluster's services all at once.
    NEEDRESTART_SUSPEND: "1"
  register: updates

# Debian, unlike Ubuntu, asks for no reboot by itself.
- name: Ask for a reboot, so that everything runs the new versions # noqa: no-handler
  ansible.builtin.file:
    path: /run/reboot-required
    state: touch
    mode: "0644"
  when: updates is changed
