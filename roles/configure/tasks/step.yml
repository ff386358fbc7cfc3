---
# plugins/plugin_utils/configure/rollout.py decides what each step is, and which comes next.
- name: Make the rollout's step on each host that it is for
  clusterproof.hpc._rollout: {step: on_host, folder: "{{ __configure_run.folder }}"}
  when: inventory_hostname in __configure_step.hosts

- name: Go on through the controller, up to the hosts' next step
  clusterproof.hpc._rollout:
    step: advance
    folder: "{{ __configure_run.folder }}"
    slurm_bin: "{{ hostvars[__configure_controller_host].validate_slurm_bin | default(validate_slurm_bin) | default('') }}"
  run_once: true # noqa: run-once[task]
  delegate_to: "{{ __configure_controller_host }}"
  register: __configure_step

- name: Make the next step
  ansible.builtin.include_tasks: step.yml
  when: __configure_step.hosts | length > 0
