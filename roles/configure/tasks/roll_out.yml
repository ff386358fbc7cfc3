---
- name: Read the hosts that the play leaves out, because a reload reaches them too
  clusterproof.hpc._configure:
    step: read_left_out
    folder: "{{ __configure_run.folder }}"
    of_host:
      inventory_hostname: "{{ __configure_host }}"
      ansible_host: "{{ hostvars[__configure_host].ansible_host | default('') }}"
      validate_node_name: "{{ hostvars[__configure_host].validate_node_name | default('') }}"
      validate_slurm_bin: "{{ hostvars[__configure_host].validate_slurm_bin | default('') }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __configure_host }}"
  delegate_facts: true
  loop: "{{ __configure_plan.left_out }}"
  loop_control:
    loop_var: __configure_host

- name: Find the host of slurmctld
  clusterproof.hpc._configure: {step: find_controller, folder: "{{ __configure_run.folder }}"}
  run_once: true # noqa: run-once[task]
  register: __configure_controller

- name: Roll out through that host
  vars:
    __configure_controller_host: "{{ __configure_controller.host }}"
  block:
    - name: See that a reload changes nothing else
      clusterproof.hpc._configure:
        step: check_reload
        folder: "{{ __configure_run.folder }}"
        slurm_bin: "{{ hostvars[__configure_controller_host].validate_slurm_bin | default(validate_slurm_bin) | default('') }}"
      run_once: true # noqa: run-once[task]
      delegate_to: "{{ __configure_controller_host }}"
      register: __configure_step

    - name: Make the first step
      ansible.builtin.include_tasks: step.yml
