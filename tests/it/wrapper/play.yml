- hosts: all
  gather_facts: false
  vars:
    ansible_python_interpreter: /usr/bin/python3
  tasks:
    - copy: {src: file, dest: copied}
    - command: printenv HERMES_ANCHOR_SESSION
      register: seen
    - raw: echo plain
      register: raw
    - assert:
        that:
          - seen.stdout == "agent"
          - raw.stdout_lines == ["plain"]
