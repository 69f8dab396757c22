package kube

import (
	"context"
	"regexp"

	"k8s.io/apimachinery/pkg/version"

	"github.com/amiferry/amiferry/shared/finding"
)

// EKS adds a + to the minor.
var minorVersion = regexp.MustCompile(`^\d+\.\d+`)

// Version is the API server's major and minor version, such as 1.34. Anyone who is signed in may ask.
func (c *Client) Version(ctx context.Context) (string, error) {
	var info version.Info
	if err := c.do(ctx, c.rest.Get().AbsPath("/version"), "get the version", &info); err != nil {
		return "", err
	}
	if minor := minorVersion.FindString(info.Major + "." + info.Minor); minor != "" {
		return minor, nil
	}
	return "", finding.Problemf(finding.ClusterUnreachable, checkServer, "get the version: the answer names none")
}
