// Package clusterapi tests the built CLI on an OKD cluster that has Cluster API.
// The API server is real, and so are the controllers and webhooks of Cluster API and
// its AWS provider. OpenShift's operator, the Machine API, the kubelets and AWS are simulated.
package clusterapi
