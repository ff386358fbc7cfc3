---
- name: Let slurmd read the new files
  clusterproof.hpc._configure: {step: try, folder: "{{ __configure_run.folder }}"}
  when: inventory_hostname in __configure_plan.writers
  any_errors_fatal: true

- name: Change the cluster
  when: not ansible_check_mode
  block:
    - name: Write the new files and put them in use
      ansible.builtin.include_tasks: apply.yml
      vars:
        __configure_undoing: false

    - name: Put the old files back in use
      ansible.builtin.include_tasks: apply.yml
      vars:
        __configure_undoing: true
      when: not __configure_gate.go or __configure_confirmed.undo

    - name: Say how it ended
      clusterproof.hpc._configure: {step: finish, folder: "{{ __configure_run.folder }}"}
      run_once: true # noqa: run-once[task]

    - name: Remove the copies of the old files
      clusterproof.hpc._configure: {step: discard, folder: "{{ __configure_run.folder }}"}
      when: inventory_hostname in __configure_plan.writers
