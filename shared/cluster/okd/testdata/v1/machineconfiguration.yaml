metadata:
  annotations:
    amiferry/previous: '{"machineManagers":[{"apiGroup":"machine.openshift.io","resource":"machinesets","selection":{"mode":"All"}}]}'
    amiferry/held-version: 4.19.0-okd-scos.6
spec:
  managedBootImages:
    machineManagers:
      - apiGroup: machine.openshift.io
        resource: machinesets
        selection:
          mode: Partial
          partial:
            machineResourceSelector:
              matchExpressions: [{key: amiferry/held, operator: DoesNotExist}]
