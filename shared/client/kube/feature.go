package kube

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Namespaces is the resource of that name.
var Namespaces = Resource{Version: "v1", Plural: "namespaces"}

// Feature is what only some clusters of a kind have: an API group, and perhaps a namespace for it. Every cluster has the zero Feature.
type Feature struct{ Group, Namespace string }

// Has reports whether the cluster has a feature. A namespace that the client may not read may exist, and so counts.
func (c *Client) Has(ctx context.Context, f Feature) (bool, error) {
	if f.Group == "" {
		return true, nil
	}
	err := c.Discover(ctx, Resource{Group: f.Group})
	if err == nil && f.Namespace != "" {
		if _, err = Get[struct{}](ctx, c, Namespaces, f.Namespace); apierrors.IsForbidden(err) {
			return true, nil
		}
	}
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}
