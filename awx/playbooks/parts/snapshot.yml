---
# Turns the survey's restore_from into keel_snapshot. A file is fetched from the host that it was delivered to.
- name: Prepare the delivery
  import_playbook: begin.yml
  vars:
    deliver_needed: "{{ restore_from | default('') | trim is not match('(latest|survivor|)$|s3://|/var/lib/') }}"

- name: Find the snapshot
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  vars:
    named: "{{ restore_from | default('') | trim | default('latest', true) }}"
    is_file: "{{ named is not match('(latest|survivor)$|s3://|/var/lib/') }}"
    # Below the outbox, so that it is not delivered back.
    fetched: "{{ outbox.path }}/fetched/{{ named | basename }}"
  tasks:
    - name: Fetch it, if it is a delivered file
      ansible.builtin.fetch:
        src: "{{ delivery.dir }}/{{ named | basename }}"
        dest: "{{ fetched }}"
        flat: true
      delegate_to: "{{ delivery.host or inventory_hostname }}"
      vars:
        ansible_become: false
        ansible_python_interpreter: "{{ delivery.python }}"
      when: is_file | bool
      check_mode: false
      changed_when: false
      run_once: true # noqa: run-once[task]

    - name: Name it
      ansible.builtin.set_fact:
        keel_snapshot: "{{ fetched if is_file | bool else named }}"
      run_once: true # noqa: run-once[task]
