# All keys are in docs/configuration.md. Check this file with: amiferry config
version: 1
region: us-east-2  # where the stack lives

# Failed launches reach amiferry through a CloudTrail trail. Without one, it
# still notices within 5 minutes. true creates one; false says that one exists.
# trail: true

notify:
  emails: []  # such as [ops@example.com]

clusters:
  - name: "a.example.com"
    kind: kops
    region: us-east-2
