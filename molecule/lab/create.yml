---
- name: Start the lab
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Start the lab
      ansible.builtin.command:
        argv: "{{ ['clusterproof', 'lab', 'up', '--slurm', slurm] + lookup('env', 'LAB_OPTIONS').split() }}"
      vars:
        slurm: "{{ lookup('env', 'SLURM') or '24.11' }}"
      changed_when: true

    - name: Find its inventory
      ansible.builtin.command: clusterproof lab inventory
      register: lab_inventory
      changed_when: false

    - name: Hand the inventory to Molecule, and the ssh settings to testinfra
      ansible.builtin.copy:
        src: "{{ lab_inventory.stdout | dirname }}/{{ item | basename }}"
        dest: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/{{ item }}"
        mode: "0600"
      loop: [inventory/inventory.yml, ssh_config]
