---
- name: Prepare the delivery
  import_playbook: parts/begin.yml
  vars:
    deliver_needed: true

- name: Run bundle
  import_playbook: kubekeel.cluster.bundle
  vars:
    keel_bundle_dest: "{{ outbox.path }}/kubekeel-bundle"

- name: Deliver the bundle
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: Deliver, and leave nothing on the controller
      run_once: true # noqa: run-once[task]
      block:
        # A bundle that is there already is added to.
        - name: Copy it
          ansible.builtin.copy:
            src: "{{ outbox.path }}/kubekeel-bundle"
            dest: "{{ delivery.dir }}/"
            mode: preserve
          delegate_to: "{{ delivery.host }}"
          vars:
            ansible_become: false
            ansible_python_interpreter: "{{ delivery.python }}"
          diff: false
          when: not ansible_check_mode

        - name: Say where it is
          ansible.builtin.debug:
            msg: "On {{ delivery.host }}: {{ delivery.dir }}/kubekeel-bundle"
      always:
        - name: Delete it on the controller
          ansible.builtin.file:
            path: "{{ outbox.path }}"
            state: absent
          delegate_to: localhost
          vars:
            ansible_become: false
            ansible_python_interpreter: "{{ ansible_playbook_python }}"
          check_mode: false
          changed_when: false
          diff: false
