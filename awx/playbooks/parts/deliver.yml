---
- name: Deliver the files
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  vars:
    delivered: "{{ copies.results | default([]) | selectattr('dest', 'defined') | map(attribute='dest') | list }}"
  tasks:
    - name: Deliver, and leave nothing on the controller
      run_once: true # noqa: run-once[task]
      block:
        # As the login user, so that a survey cannot place a file where only root can.
        - name: Copy them
          ansible.builtin.copy:
            src: "{{ item }}"
            dest: "{{ delivery.dir }}/{{ item | basename }}"
            mode: "0600"
            backup: true
          loop: "{{ query('ansible.builtin.fileglob', outbox.path ~ '/*') if delivery.host else [] }}"
          loop_control:
            label: "{{ item | basename }}"
          delegate_to: "{{ delivery.host or inventory_hostname }}"
          vars:
            ansible_become: false
            ansible_python_interpreter: "{{ delivery.python }}"
          # A diff would show the secret.
          diff: false
          register: copies

        - name: Record where they are
          ansible.builtin.set_stats:
            data:
              kubekeel_delivery:
                host: "{{ delivery.host }}"
                files: "{{ delivered }}"
            aggregate: false

        - name: Say where they are
          ansible.builtin.debug:
            msg: >-
              {{ 'On ' ~ delivery.host ~ ': ' ~ delivered | join(', ') if delivered else 'No file was delivered' }}.
              Files on the controller end with this job.
      always:
        - name: Delete them on the controller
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
