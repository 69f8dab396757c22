region: eu-west-1
trail: true
notify: {emails: [ops@example.com], slack: true}
copies: {kmsKeys: {eu-west-1: alias/images, ap-south-1: "arn:aws:kms:ap-south-1:444455556666:key/0b5e1c7a-0000-4000-8000-000000000000"}}
network: {vpcId: vpc-0123456789abcdef0, subnetIds: [subnet-0123456789abcdef0]}
clusters:
  - {name: prod, kubeconfigSecret: amiferry/prod, prune: {keep: 2}}
  - {name: far, region: ap-south-1, kubeconfigSecret: amiferry/far}
mirrors:
  - {name: own, source: {owner: self, name: base-*, region: us-west-2}, regions: [eu-west-1], publish: /images/base}
  - {name: scos, source: {stream: "https://example.com/scos.json"}, azure: {container: "https://a.blob.core.windows.net/vhd", credentialsSecret: amiferry/azure}}
