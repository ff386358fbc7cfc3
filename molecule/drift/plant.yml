---
- name: Plant the changes, and look for drift
  hosts: all
  gather_facts: false
  become: true
  vars_files: [vars/settings.yml, vars/changes.yml]
  tasks:
    - name: Plant this host's changes # noqa: command-instead-of-shell
      ansible.builtin.shell:
        chdir: /etc/slurm
        cmd: "{{ changes | selectattr('hosts', 'contains', inventory_hostname) | map(attribute='script') | join('\n') }}"
      changed_when: true

    - name: Look for drift, which the tests then go through # noqa: ignore-errors
      ansible.builtin.import_role:
        name: clusterproof.hpc.drift
      vars:
        drift_out: "{{ results }}/planted"
      ignore_errors: true
