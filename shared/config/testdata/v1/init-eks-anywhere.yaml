# All keys are in docs/configuration.md. Check this file with: amiferry config
version: 1
# region: eu-west-1  # where the stack lives

notify:
  emails: []  # such as [ops@example.com]

clusters:
  - name: "prod"
    kind: eks-anywhere
    kubeconfigSecret: "amiferry/prod"  # filled by: amiferry connect
