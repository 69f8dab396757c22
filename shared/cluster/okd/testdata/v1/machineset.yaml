metadata:
  labels:
    amiferry/held: "true"
  annotations:
    amiferry/applied: ${copy-old}
    amiferry/source: us-east-1/${old}
    amiferry/previous: '{"id":"${copy-now}"}'
    amiferry/pinned: us-east-1/${now}
    amiferry/adopted: "2026-09-01T09:00:00Z"
