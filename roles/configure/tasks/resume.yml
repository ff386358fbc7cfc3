---
- name: Take over from the run that was stopped
  clusterproof.hpc._rollout:
    step: resume
    folder: "{{ __configure_run.folder }}"
    journal: "{{ __configure_journal }}"
    leave_alone: "{{ __configure_leave_alone | default(false) }}"
    slurm_bin: "{{ hostvars[__configure_controller_host].validate_slurm_bin | default(validate_slurm_bin) | default('') }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __configure_controller_host }}"
  register: __configure_step

- name: Make its remaining steps
  ansible.builtin.include_tasks: step.yml
  when: __configure_step.hosts | length > 0
