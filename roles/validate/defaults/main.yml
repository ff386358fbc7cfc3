---
# Each is described in meta/argument_specs.yml.
validate_suites: [config, gpu, runtime, binding, sharing, limits, load, provisioning, site]
validate_level: jobs
validate_out: ""
validate_textfile: ""
validate_expect: {}
validate_nodes: []
validate_min_coverage: 100
validate_deadline: 300
validate_submit_host: ""
validate_slurm_bin: ""
validate_node_name: ""
validate_user: ""
validate_partition: ""
validate_account: ""
validate_qos: ""
validate_reservation: ""
validate_submit_options: []
validate_wake: false
validate_reserve: true
validate_drained: []
validate_drain_failed: false
validate_drain_limit: 0
validate_release_passed: false
validate_load_gpus: 0
validate_load_rounds: 1
validate_provision_nodes: []
validate_provision_hook: stand-in
validate_provision_aoes: {}
validate_provision_set_aside: false
validate_site_checks: []
validate_check_files: []
validate_waivers: []
