---
- name: Prepare the delivery
  import_playbook: parts/begin.yml
  vars:
    deliver_needed: "{{ keel_kubeconfig_action | default('', true) | trim | lower != 'list' }}"
    deliver_kubeconfig: "{{ keel_kubeconfig_user | default('', true) | trim | regex_replace('[^\\w@-]', '_') }}"

- name: Run kubeconfig
  import_playbook: kubekeel.cluster.kubeconfig

- name: Deliver the files
  import_playbook: parts/deliver.yml
