---
# Create or update one cluster's objects in AWX, from settings.yml. It needs the collection awx.awx, which reads
# CONTROLLER_HOST and CONTROLLER_OAUTH_TOKEN. The first run also needs the cluster's server token in KUBEKEEL_TOKEN.
# A later run changes the stored token only with -e kubekeel_replace_token=true.
- name: Set up AWX
  hosts: localhost
  gather_facts: false
  vars_files:
    - settings.yml
    - vars/credential_types.yml
    - vars/templates.yml
  vars:
    token: "{{ lookup('ansible.builtin.env', 'KUBEKEEL_TOKEN') | trim }}"
    token_credential: "{{ kubekeel_prefix }}: token"
    token_copy: "{{ token_credential }} until {{ now(utc=true, fmt='%Y-%m-%dT%H:%M:%SZ') }}"
    replace_token: "{{ kubekeel_replace_token | default(false) | bool }}"
    project: "{{ kubekeel_prefix }}: kubekeel"
    workflow: "{{ kubekeel_prefix }}: rotate_ca with approval"
  tasks:
    - name: Check that a replacement has a token
      ansible.builtin.assert:
        that: token | length > 0
        fail_msg: >-
          kubekeel_replace_token is set, and KUBEKEEL_TOKEN is empty. Nothing was changed.
          Set KUBEKEEL_TOKEN to the token that AWX is to hold.
        quiet: true
      when: replace_token | bool

    - name: Define the credential types
      awx.awx.credential_type:
        name: "{{ item.name }}"
        description: "{{ item.description }}"
        kind: cloud
        inputs: "{{ item.inputs }}"
        injectors: "{{ item.injectors }}"
      loop: "{{ credential_types }}"
      loop_control:
        label: "{{ item.name }}"

    # An update replaces all of a credential's fields, and AWX does not show them for comparison.
    # update_secrets: false would still erase a pending new token.
    - name: Store the server token, unless AWX has one
      awx.awx.credential:
        name: "{{ token_credential }}"
        organization: "{{ kubekeel_organization }}"
        credential_type: kubekeel token
        inputs:
          token: "{{ token }}"
        state: exists
      when: token | length > 0
      register: stored

    - name: Say that the stored token stays
      ansible.builtin.debug:
        msg: >-
          KUBEKEEL_TOKEN was not stored: the credential '{{ token_credential }}' exists, and may hold another token.
          To replace that, add -e kubekeel_replace_token=true. For another cluster, set kubekeel_inventory.
      when: token | length > 0 and stored is not changed and not replace_token | bool

    - name: Replace the stored token
      when: replace_token | bool and stored is not changed
      block:
        - name: Keep a copy of the credential
          awx.awx.credential:
            name: "{{ token_copy }}"
            copy_from: "{{ token_credential }}"
            organization: "{{ kubekeel_organization }}"
            credential_type: kubekeel token
          register: kept
          # If the name is taken, the module copies nothing and only warns.
          failed_when: kept is failed or kept is not changed

        - name: Store the server token, and clear the new one
          awx.awx.credential:
            name: "{{ token_credential }}"
            organization: "{{ kubekeel_organization }}"
            credential_type: kubekeel token
            inputs:
              token: "{{ token }}"

    - name: Register the execution environment
      awx.awx.execution_environment:
        name: "{{ project }}"
        organization: "{{ kubekeel_organization }}"
        image: "{{ kubekeel_image }}"
        credential: "{{ kubekeel_image_credential or omit }}"
      when: kubekeel_image | length > 0

    # AWX accepts a template only once it has seen the playbook in the project.
    - name: Create and update the project
      awx.awx.project:
        name: "{{ project }}"
        organization: "{{ kubekeel_organization }}"
        scm_type: git
        scm_url: "{{ kubekeel_project_url }}"
        credential: "{{ kubekeel_project_credential or omit }}"
        default_environment: "{{ project if kubekeel_image else omit }}"
        update_project: true
        wait: true

    - name: Create the job templates
      awx.awx.job_template:
        name: "{{ kubekeel_prefix }}: {{ item.playbook }}"
        description: "{{ item.description }}"
        organization: "{{ kubekeel_organization }}"
        project: "{{ project }}"
        playbook: playbooks/{{ item.playbook }}.yml
        inventory: "{{ kubekeel_inventory }}"
        credentials: "{{ kubekeel_credentials + [token_credential] }}"
        # A slice sees a part of the inventory, and would take it for the whole cluster.
        job_slice_count: 1
        ask_job_slice_count_on_launch: false
        allow_simultaneous: false
        ask_job_type_on_launch: true
        ask_diff_mode_on_launch: true
        ask_limit_on_launch: "{{ item.ask_limit | default(false) }}"
        survey_enabled: "{{ item.survey is defined }}"
        survey_spec: "{{ {'name': '', 'description': '', 'spec': item.survey} if item.survey is defined else omit }}"
      loop: "{{ job_templates }}"
      loop_control:
        label: "{{ item.playbook }}"

    - name: Schedule the status check
      awx.awx.schedule:
        name: "{{ kubekeel_prefix }}: status check"
        organization: "{{ kubekeel_organization }}"
        unified_job_template: "{{ kubekeel_prefix }}: status"
        rrule: "{{ kubekeel_status_rule }}"

    - name: Create the rotation workflow
      awx.awx.workflow_job_template:
        name: "{{ workflow }}"
        description: Replace the CAs, and ask before the old ones stop being trusted.
        organization: "{{ kubekeel_organization }}"
        allow_simultaneous: false
        # A workflow's variables override its nodes', so keel_rotation_until could skip the approval.
        ask_variables_on_launch: false
        survey_enabled: true
        survey_spec:
          name: ""
          description: ""
          spec: "{{ workflow_survey }}"

    - name: Create the workflow's nodes
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ workflow }}"
        organization: "{{ kubekeel_organization }}"
        lookup_organization: "{{ kubekeel_organization }}"
        identifier: "{{ item.identifier }}"
        unified_job_template: "{{ kubekeel_prefix ~ ': ' ~ item.playbook if item.playbook is defined else omit }}"
        extra_data: "{{ item.answers | default(omit) }}"
        approval_node: "{{ item.approval | default(omit) }}"
      loop: "{{ workflow_nodes }}"
      loop_control:
        label: "{{ item.identifier }}"

    # Given together with approval_node, the module would also try to attach the links to the approval's template.
    - name: Link them
      awx.awx.workflow_job_template_node:
        workflow_job_template: "{{ workflow }}"
        organization: "{{ kubekeel_organization }}"
        identifier: "{{ item.identifier }}"
        success_nodes: "{{ item.on_success | default([]) }}"
        failure_nodes: "{{ item.on_failure | default([]) }}"
        always_nodes: []
      loop: "{{ workflow_nodes }}"
      loop_control:
        label: "{{ item.identifier }}"
