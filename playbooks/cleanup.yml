---
- name: Undo what killed runs left
  hosts: all
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Undo the runs that this host submitted
      clusterproof.hpc._cleanup:
      register: __cleanup

    - name: Find the journal of a run of configure
      ansible.builtin.set_fact:
        __cleanup_journals:
          hosts: >-
            {{ (ansible_play_hosts | map('extract', hostvars) | selectattr('__cleanup.rollout')
            | map(attribute='inventory_hostname') | list)[:1] }}
      run_once: true # noqa: run-once[task]

    - name: Undo a run of configure that was stopped
      ansible.builtin.include_role:
        name: clusterproof.hpc.configure
        tasks_from: cleanup.yml
        rolespec_validate: false
        apply:
          become: true # as configure.yml does
      vars:
        __configure_controller_host: "{{ item }}"
        __configure_journal: "{{ hostvars[item].__cleanup.rollout }}"
      loop: "{{ __cleanup_journals.hosts }}"

    - name: Look for runs that another login started
      clusterproof.hpc._cleanup:
        results: "{{ ansible_play_hosts | map('extract', hostvars, '__cleanup') | list }}"
        slurm_bin: "{{ hostvars[item].validate_slurm_bin | default('') }}"
      run_once: true # noqa: run-once[task]
      delegate_to: "{{ item }}"
      loop: >-
        {{ (ansible_play_hosts | map('extract', hostvars) | selectattr('__cleanup.has_slurm')
        | map(attribute='inventory_hostname') | list)[:1] }}
