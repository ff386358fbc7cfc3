---
- name: Undo what killed runs left
  hosts: all
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Undo the runs that this host submitted
      clusterproof.hpc._cleanup:
      register: __cleanup

    - name: Look for runs that another login started
      clusterproof.hpc._cleanup:
        results: "{{ ansible_play_hosts | map('extract', hostvars, '__cleanup') | list }}"
        slurm_bin: "{{ hostvars[item].validate_slurm_bin | default('') }}"
      run_once: true # noqa: run-once[task]
      delegate_to: "{{ item }}"
      loop: >-
        {{ (ansible_play_hosts | map('extract', hostvars) | selectattr('__cleanup.has_slurm')
        | map(attribute='inventory_hostname') | list)[:1] }}
