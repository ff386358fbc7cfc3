---
# run_once needs the linear strategy, without `serial`.
- name: Check the settings
  clusterproof.hpc._begin:
  run_once: true # noqa: run-once[task]
  register: __validate_run

- name: Read each host
  clusterproof.hpc._collect:
    folder: "{{ __validate_run.folder }}"
  any_errors_fatal: true

- name: Choose a host to submit from
  clusterproof.hpc._choose:
    folder: "{{ __validate_run.folder }}"
  run_once: true # noqa: run-once[task]
  register: __validate_submit

- name: Read the cluster, through the first host that can
  clusterproof.hpc._validate:
    step: read_cluster
    folder: "{{ __validate_run.folder }}"
    slurm_bin: "{{ hostvars[__validate_host].validate_slurm_bin | default(validate_slurm_bin) }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __validate_host }}"
  loop: "{{ __validate_submit.hosts }}"
  loop_control:
    loop_var: __validate_host
  register: __validate_read

- name: Stand by to restart the mom that the stand-in hook provisions
  clusterproof.hpc._validate:
    step: stand_by
    folder: "{{ __validate_run.folder }}"
    wanted: "{{ __validate_mom.wanted }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __validate_mom.host }}"
  loop: "{{ __validate_read.results[-1].stand_by | default([]) }}"
  loop_control:
    loop_var: __validate_mom

- name: Run the jobs
  clusterproof.hpc._validate:
    step: run
    folder: "{{ __validate_run.folder }}"
    slurm_bin: "{{ hostvars[__validate_host].validate_slurm_bin | default(validate_slurm_bin) }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __validate_host }}"
  loop: "{{ [__validate_read.results[-1].submit | default('')] | select | list }}"
  loop_control:
    loop_var: __validate_host

- name: Report
  clusterproof.hpc._report:
    folder: "{{ __validate_run.folder }}"
  run_once: true # noqa: run-once[task]
  register: validate_result
