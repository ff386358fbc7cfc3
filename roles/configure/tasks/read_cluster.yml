---
- name: Choose a host to talk to Slurm from
  clusterproof.hpc._choose: {folder: "{{ __configure_run.folder }}"}
  run_once: true # noqa: run-once[task]
  register: __configure_submit

- name: Read the cluster, through the first host that can
  clusterproof.hpc._configure:
    step: read_cluster
    folder: "{{ __configure_run.folder }}"
    slurm_bin: "{{ hostvars[__configure_host].validate_slurm_bin | default(validate_slurm_bin) | default('') }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __configure_host }}"
  loop: "{{ __configure_submit.hosts }}"
  loop_control:
    loop_var: __configure_host
