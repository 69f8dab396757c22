# The keys and values that ../v1.yaml leaves out.
stackName: images
region: eu-west-1
trail: true
notify: {topicArn: "arn:aws:sns:eu-west-1:111122223333:ops", slack: true}
allowedOwners: ["531415883065"]
copies: {encrypted: false, completeWithin: 30m}
clusters:
  - {name: a, kubeconfigSecret: a, mode: repair, optOutOnRevert: false, deleteFailedMachines: false, controlPlane: true}
  - {name: b, kubeconfigSecret: b, mode: propose, soak: 1d12h, deny: [ami-0123456789abcdef0], prune: {keep: 2, olderThan: 7d}}
  - {name: c, kubeconfigSecret: c, mode: report}
