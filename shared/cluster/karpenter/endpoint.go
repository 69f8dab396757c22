package karpenter

import "github.com/amiferry/amiferry/shared/client/kube"

// EndpointRegion is the region in the address of an EKS cluster's API server. It is "" for any other address.
func EndpointRegion(c *kube.Client) string { return regionOf(c, nil) }
