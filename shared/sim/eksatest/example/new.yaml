apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: Cluster
metadata:
  name: prod
spec:
  kubernetesVersion: "1.31"
  managementCluster: {name: prod}
  datacenterRef: {kind: TinkerbellDatacenterConfig, name: prod}
  controlPlaneConfiguration:
    count: 3
    endpoint: {host: 192.0.2.5}
    machineGroupRef: {kind: TinkerbellMachineConfig, name: prod-cp}
  workerNodeGroupConfigurations:
    - name: md-0
      count: 3
      machineGroupRef: {kind: TinkerbellMachineConfig, name: prod-workers}
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellDatacenterConfig
metadata:
  name: prod
spec:
  tinkerbellIP: 192.0.2.6
  osImageURL: https://images.example.com/new/ubuntu-1-31.gz
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata:
  name: prod-cp
spec:
  hardwareSelector: {type: cp}
  osFamily: ubuntu
---
apiVersion: anywhere.eks.amazonaws.com/v1alpha1
kind: TinkerbellMachineConfig
metadata:
  name: prod-workers
spec:
  hardwareSelector: {type: worker}
  osFamily: ubuntu
