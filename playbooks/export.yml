---
# export_to names the file to write, and export_users=false leaves users out.
- name: Export the cluster as inventory variables
  hosts: all
  gather_facts: false
  strategy: ansible.builtin.linear
  tasks:
    - name: Read the cluster
      ansible.builtin.import_role:
        name: clusterproof.hpc.configure
        tasks_from: read.yml
        rolespec_validate: false

    - name: Write the variables
      clusterproof.hpc._export:
        folder: "{{ __configure_run.folder }}"
        to: "{{ export_to | default('clusterproof.yml') }}"
        users: "{{ export_users | default(true) | bool }}"
      run_once: true # noqa: run-once[task]
