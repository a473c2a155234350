---
- name: Converge
  hosts: localhost
  gather_facts: false
  vars:
    lab: "{{ playbook_dir }}/../lab/lab"
    scenario: "{{ lookup('env', 'MOLECULE_SCENARIO_DIRECTORY') }}"
  tasks:
    - name: Find the lab's variables
      ansible.builtin.command:
        argv: ["{{ lab }}", vars]
      register: lab_vars
      changed_when: false

    - name: Run kubekeel.cluster.site on the controller
      vars:
        # Molecule's Ansible settings are for this playbook. The product must work without them.
        unset: "{{ query('pipe', 'env')[0] | regex_findall('(?m)^(ANSIBLE_\\w+)=') | map('regex_replace', '^', '-u') }}"
        site:
          - ansible-playbook
          - --inventory={{ scenario }}/inventory.yml
          - --extra-vars=@{{ lab_vars.stdout }}
          - --extra-vars=keel_kubeconfig={{ lab_vars.stdout | dirname }}/{{ scenario | basename }}.kubeconfig
          - kubekeel.cluster.site
      ansible.builtin.command:
        argv: "{{ ['env'] + unset + [lab, 'run'] + site }}"
      register: converged
      changed_when: converged.stdout is search('changed=[1-9]')

    - name: Show its output
      ansible.builtin.debug:
        msg: "{{ converged.stdout }}{{ converged.stderr }}"
