---
# run_once needs the linear strategy, without `serial`.
- name: Begin
  clusterproof.hpc._configure: {step: begin}
  run_once: true # noqa: run-once[task]
  register: __configure_run
