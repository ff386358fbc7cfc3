---
# Without this, Molecule installs a copy of the collection that then hides the checkout.
prerun: false
ansible:
  env:
    CLUSTERPROOF_LAB: molecule-faults
    LAB_OPTIONS: --nodes 3
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_EPHEMERAL_DIRECTORY}/inventory
  playbooks:
    create: ../lab/create.yml
    destroy: ../lab/destroy.yml
scenario:
  test_sequence: [destroy, create, converge, verify, destroy]
verifier:
  name: testinfra
  options:
    hosts: ssh://node2
    ssh-config: ${MOLECULE_EPHEMERAL_DIRECTORY}/ssh_config
    connection: ssh
