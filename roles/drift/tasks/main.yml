---
# run_once needs the linear strategy, without `serial`.
- name: Check the settings
  clusterproof.hpc._drift: {step: begin}
  run_once: true # noqa: run-once[task]
  register: __drift_run

- name: Read the nodes through Slurm, from the first host that can
  clusterproof.hpc._drift:
    step: fan_out
    folder: "{{ __drift_run.folder }}"
    slurm_bin: "{{ hostvars[__drift_host].validate_slurm_bin | default('') }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __drift_host }}"
  loop: "{{ __drift_run.fan_out_from }}"
  loop_control:
    loop_var: __drift_host

- name: Read each host
  clusterproof.hpc._drift: {step: read, folder: "{{ __drift_run.folder }}", seconds: "{{ __drift_run.seconds }}"}
  any_errors_fatal: true

- name: Choose a host to ask the scheduler from
  clusterproof.hpc._choose: {folder: "{{ __drift_run.folder }}"}
  run_once: true # noqa: run-once[task]
  register: __drift_submit

- name: Read the cluster, through the first host that can
  clusterproof.hpc._drift:
    step: look
    folder: "{{ __drift_run.folder }}"
    slurm_bin: "{{ hostvars[__drift_host].validate_slurm_bin | default('') }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __drift_host }}"
  loop: "{{ __drift_submit.hosts }}"
  loop_control:
    loop_var: __drift_host

- name: Report
  clusterproof.hpc._report: {folder: "{{ __drift_run.folder }}"}
  run_once: true # noqa: run-once[task]
  register: drift_result
