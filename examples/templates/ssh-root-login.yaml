id: example-ssh-root-login
info:
  name: SSH lets root sign in with a password
  author: sirius-tasks examples
  version: "1.0.0"
  severity: high
  description: With PermitRootLogin set to yes, one guessed password gives the whole host.
  tags: [ssh, hardening]
detection:
  logic: all
  steps:
    - type: file_content
      platforms: [linux, darwin]
      weight: 1.0
      config:
        path: /etc/ssh/sshd_config
        regex: '(?m)^\s*PermitRootLogin\s+yes'
