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
    notifications: "{{ kubekeel_notifications | default([]) }}"
    teams: "{{ kubekeel_teams | default([]) }}"
    # These must exist. Names are unique only within an organisation, so the modules get ids.
    needed:
      inventories: ["{{ kubekeel_inventory }}"]
      credentials: >-
        {{ (kubekeel_credentials + [kubekeel_project_credential, kubekeel_image_credential]) | select | list }}
      notification_templates: "{{ notifications }}"
      teams: "{{ teams | map(attribute='name') | list }}"
    credential_ids: "{{ kubekeel_credentials | map('extract', ids.credentials | default({})) | list }}"
  tasks:
    - name: Check that a replacement has a token
      ansible.builtin.assert:
        that: token | length > 0
        fail_msg: >-
          kubekeel_replace_token is set, and KUBEKEEL_TOKEN is empty. Nothing was changed.
          Set KUBEKEEL_TOKEN to the token that AWX is to hold.
        quiet: true
      when: replace_token | bool

    # One of the organisation's own comes first. A credential may also belong to none.
    - name: Look up what must exist
      vars:
        named: "{{ query('awx.awx.controller_api', item.0.key, query_params={'name': item.1}) }}"
        ours: >-
          {{ query('awx.awx.controller_api', item.0.key,
                   query_params={'name': item.1, 'organization__name': kubekeel_organization}) }}
        matches: "{{ ours or named | rejectattr('organization') | list }}"
      ansible.builtin.set_fact:
        ids: "{{ ids | default({}) | combine({item.0.key: {item.1: matches[0].id | string}}, recursive=true) }}"
      when: matches | length == 1
      loop: "{{ needed | dict2items | subelements('value') }}"
      loop_control:
        label: "{{ item.1 }}"

    - name: Check that it does
      ansible.builtin.assert:
        that: item.1 in (ids | default({})).get(item.0.key, {})
        fail_msg: >-
          Among the {{ item.0.key }} of the organisation {{ kubekeel_organization }}, not exactly one is named
          '{{ item.1 }}'. Nothing was changed. Create it in AWX, or correct settings.yml.
        quiet: true
      loop: "{{ needed | dict2items | subelements('value') }}"
      loop_control:
        label: "{{ item.1 }}"

    - name: Look up the stored token
      ansible.builtin.set_fact:
        stored_ids: >-
          {{ query('awx.awx.controller_api', 'credentials', return_ids=true,
                   query_params={'name': token_credential, 'organization__name': kubekeel_organization}) }}

    - name: Check that there is a token
      ansible.builtin.assert:
        that: token | length > 0 or stored_ids | length > 0
        fail_msg: >-
          AWX has no credential '{{ token_credential }}' yet, and KUBEKEEL_TOKEN is empty. Nothing was changed.
          Set KUBEKEEL_TOKEN to the cluster's server token or, for a new cluster, to that of `openssl rand -hex 24`.
        quiet: true

    - name: Check the teams' playbooks
      ansible.builtin.assert:
        that: item.1 in ['workflow'] + job_templates | map(attribute='playbook') | list
        fail_msg: >-
          kubekeel_teams lets {{ item.0.name }} execute {{ item.1 }}, which is no playbook. Nothing was changed.
          Use a name from vars/templates.yml, or workflow.
        quiet: true
      loop: "{{ teams | subelements('execute', skip_missing=true) }}"
      loop_control:
        label: "{{ item.1 }}"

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
        # Its name is unique across organisations.
        name: "{{ project }} ({{ kubekeel_organization }})"
        organization: "{{ kubekeel_organization }}"
        image: "{{ kubekeel_image }}"
        credential: "{{ ids.credentials[kubekeel_image_credential] if kubekeel_image_credential else omit }}"
      when: kubekeel_image | length > 0
      register: environment_made

    # AWX accepts a template only once it has seen the playbook in the project.
    - name: Create and update the project
      awx.awx.project:
        name: "{{ project }}"
        organization: "{{ kubekeel_organization }}"
        scm_type: git
        scm_url: "{{ kubekeel_project_url }}"
        credential: "{{ ids.credentials[kubekeel_project_credential] if kubekeel_project_credential else omit }}"
        scm_branch: "{{ kubekeel_project_branch | default(omit) }}"
        default_environment: "{{ environment_made.id | string if kubekeel_image else omit }}"
        update_project: true
        wait: true

    - name: Create the job templates
      awx.awx.job_template:
        name: "{{ kubekeel_prefix }}: {{ item.playbook }}"
        description: "{{ item.description }}"
        organization: "{{ kubekeel_organization }}"
        project: "{{ project }}"
        playbook: playbooks/{{ item.playbook }}.yml
        inventory: "{{ ids.inventories[kubekeel_inventory] }}"
        credentials: "{{ credential_ids + (stored_ids or [stored.id | string]) }}"
        forks: "{{ kubekeel_forks | default(omit) }}"
        notification_templates_error: "{{ ids.notification_templates.values() | list if notifications else omit }}"
        # A slice sees a part of the inventory, and would take it for the whole cluster.
        job_slice_count: 1
        ask_job_slice_count_on_launch: false
        allow_simultaneous: false
        ask_job_type_on_launch: true
        ask_diff_mode_on_launch: true
        ask_tags_on_launch: "{{ item.playbook == 'site' }}"
        ask_skip_tags_on_launch: "{{ item.playbook == 'site' }}"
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
        notification_templates_approvals: "{{ ids.notification_templates.values() | list if notifications else omit }}"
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

    - name: Let the teams launch their jobs
      awx.awx.role:
        teams: ["{{ ids.teams[item.0.name] }}"]
        role: execute
        job_templates: "{{ omit if item.1 == 'workflow' else [kubekeel_prefix ~ ': ' ~ item.1] }}"
        workflows: "{{ [workflow] if item.1 == 'workflow' else omit }}"
        lookup_organization: "{{ kubekeel_organization }}"
      loop: "{{ teams | subelements('execute', skip_missing=true) }}"
      loop_control:
        label: "{{ item.0.name }}: {{ item.1 }}"

    - name: Let the teams approve
      awx.awx.role:
        teams: ["{{ ids.teams[item.name] }}"]
        role: approval
        workflows: ["{{ workflow }}"]
        lookup_organization: "{{ kubekeel_organization }}"
      when: item.approve | default(false) | bool
      loop: "{{ teams }}"
      loop_control:
        label: "{{ item.name }}"
