---
- name: Prepare the delivery
  import_playbook: parts/begin.yml
  vars:
    deliver_needed: "{{ keel_join_token_action | default('', true) | trim | lower in ['', 'create'] }}"

- name: Run join_token
  import_playbook: kubekeel.cluster.join_token

- name: Deliver the files
  import_playbook: parts/deliver.yml
