apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: ${ca}
    server: ${server}
  name: amiferry
contexts:
- context:
    cluster: amiferry
    user: amiferry
  name: amiferry
current-context: amiferry
kind: Config
users:
- name: amiferry
  user:
    token: made-up-token
