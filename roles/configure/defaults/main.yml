---
# Each is described in meta/argument_specs.yml.
configure_gres: []
configure_discover: false
configure_autodetect: ""
configure_allow_fewer_gpus: false
configure_nodes: {}
configure_accounting: {}
configure_slurm_conf: {}
configure_slurm_conf_include: {}
configure_cgroup_conf: {}
configure_pbs: {}
configure_ignore_checks: []
configure_restart: false
configure_restart_command: systemctl restart
configure_timeout: 60
