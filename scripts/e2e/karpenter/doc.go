// Package karpenter plays the stories of karpenterstory on Karpenter's own
// controllers and a real API server. AWS, the kubelets and the scheduler are simulated.
package karpenter
