---
- name: Read the hosts
  ansible.builtin.import_tasks: read_hosts.yml

- name: Look for a run that has not ended
  clusterproof.hpc._configure: {step: find_journal, folder: "{{ __configure_run.folder }}"}
  run_once: true # noqa: run-once[task]
  register: __configure_stopped

- name: Undo it, and read the hosts again
  ansible.builtin.include_tasks: "{{ __configure_tasks }}"
  loop: "{{ ['resume.yml', 'read_hosts.yml'] if __configure_stopped.journal else [] }}"
  loop_control:
    loop_var: __configure_tasks
  vars:
    __configure_controller_host: "{{ __configure_stopped.host }}"
    __configure_journal: "{{ __configure_stopped.journal }}"

- name: Read the cluster
  ansible.builtin.import_tasks: read_cluster.yml

- name: Plan the change, and check every node's new files
  clusterproof.hpc._configure: {step: plan, folder: "{{ __configure_run.folder }}"}
  run_once: true # noqa: run-once[task]
  register: __configure_plan

- name: Roll the change out
  ansible.builtin.include_tasks: roll_out.yml
  when: __configure_plan.reload != "none"

# After the files, because a limit can name only a TRES that the controller already tracks.
- name: Declare accounts, users and QOS
  clusterproof.hpc.slurm_accounting:
    qos: "{{ configure_accounting.qos | default(omit) }}"
    accounts: "{{ configure_accounting.accounts | default(omit) }}"
    users: "{{ configure_accounting.users | default(omit) }}"
    purge: "{{ configure_accounting.purge | default(omit) }}"
    purge_qos: "{{ configure_accounting.purge_qos | default(omit) }}"
    purge_limit: "{{ configure_accounting.purge_limit | default(omit) }}"
    dump_folder: "{{ configure_accounting.dump_folder | default(omit) }}"
    slurm_bin: "{{ hostvars[__configure_plan.submit].validate_slurm_bin | default(omit) }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __configure_plan.submit }}"
  when: __configure_plan.accounting

- name: Declare PBS's objects
  ansible.builtin.include_tasks: pbs.yml
  when: __configure_plan.pbs
