# Stands in for OpenShift's policies when those are not at hand. It has their one
# rule that amiferry can meet: only the authority's spec may be edited.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: authority}
spec:
  paramKind: {apiVersion: machine.openshift.io/v1beta1, kind: MachineSet}
  matchConstraints:
    resourceRules:
      - {apiGroups: [cluster.x-k8s.io, machine.openshift.io], apiVersions: ["*"], operations: [UPDATE], resources: [machinesets]}
  matchConditions:
    - {name: person, expression: "!request.userInfo.username.endsWith(':capi-controllers')"}
    - {name: twin, expression: object.metadata.name == params.metadata.name}
  variables:
    - {name: other, expression: "request.resource.group == 'cluster.x-k8s.io' ? 'MachineAPI' : 'ClusterAPI'"}
  validations:
    - expression: params.?status.?authoritativeAPI.orValue('') != variables.other || object.spec.template == oldObject.spec.template
      message: the other API is the authority
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: authority}
spec:
  policyName: authority
  paramRef: {namespace: openshift-machine-api, selector: {}, parameterNotFoundAction: Allow}
  validationActions: [Deny]
