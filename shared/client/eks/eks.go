// Package eks signs in to EKS clusters with IAM credentials, so that no token is
// stored, and keeps their access entries. Their RBAC is left to app/connect.
package eks

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// Service reaches each cluster with the credentials of its account.
type Service struct {
	// AWS gives an account's settings: "" for the hub, or a member's id.
	AWS   func(account string) aws.Config
	Clock clock.Clock
	// Personal, if set, reports whether an account's credentials are a person's
	// own. amiferry connect gives those no access, so they get other advice.
	Personal func(account string) bool
}

// SignsInAsPerson reports whether an entry is reached with a person's own AWS identity.
func (s Service) SignsInAsPerson(entry config.Cluster) bool {
	return entry.EKSCluster != "" && s.Personal != nil && s.Personal(entry.Account)
}

// Connector signs in to the entries that have eksCluster, and leaves the others to stored.
func (s Service) Connector(stored kube.Connector) kube.Connector {
	return func(ctx context.Context, entry config.Cluster) (*kube.Client, []finding.Finding, error) {
		if entry.EKSCluster == "" {
			return stored(ctx, entry)
		}
		c, err := s.Describe(ctx, entry)
		if err != nil {
			return nil, nil, err
		}
		client, err := kube.NewWithLogin(&rest.Config{Host: c.Endpoint, TLSClientConfig: rest.TLSClientConfig{CAData: c.CA}}, &login{
			cluster: c, credentials: s.AWS(entry.Account).Credentials, clock: s.Clock, personal: s.SignsInAsPerson(entry),
		})
		return client, nil, err
	}
}

// Cluster is what EKS says of a cluster.
type Cluster struct {
	Name, Region, Endpoint string
	CA                     []byte
	// ConfigMapOnly says that it takes no access entries, and goes by aws-auth alone.
	ConfigMapOnly bool

	network types.VpcConfigResponse
	client  *eks.Client
}

// Is reports whether a kubeconfig reaches the cluster. Through a tunnel, only
// the certificate authority shows that, which is each cluster's own.
func (c Cluster) Is(own *rest.Config) bool {
	return strings.EqualFold(strings.TrimSuffix(own.Host, "/"), c.Endpoint) || len(c.CA) > 0 && bytes.Equal(bytes.TrimSpace(own.CAData), bytes.TrimSpace(c.CA))
}

// Describe reads the cluster that an entry names.
func (s Service) Describe(ctx context.Context, entry config.Cluster) (Cluster, error) {
	c := Cluster{Name: entry.EKSCluster, Region: entry.Region}
	c.client = eks.NewFromConfig(s.AWS(entry.Account), func(o *eks.Options) { o.Region = c.Region })
	out, err := c.client.DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &c.Name})
	switch {
	case awsconfig.HasCode(err, "ResourceNotFoundException"):
		account := "the stack's account"
		if entry.Account != "" {
			account = "account " + entry.Account
		}
		return c, finding.Problemf(finding.EKSClusterMissing, awsconfig.CorrectEKSEntry(c.Region), "%s has no EKS cluster %s in %s", account, c.Name, c.Region)
	case err != nil:
		return c, awsconfig.Explain("describe EKS cluster "+c.Name, err)
	case out.Cluster == nil:
		return c, errors.New("describe EKS cluster " + c.Name + ": the answer has no cluster")
	}
	return c, c.read(out.Cluster)
}

func (c *Cluster) read(described *types.Cluster) (err error) {
	c.Endpoint = aws.ToString(described.Endpoint)
	if c.Endpoint == "" || described.CertificateAuthority == nil {
		return finding.Transientf(finding.ClusterUnreachable, "EKS cluster %s is %s, and has no endpoint", c.Name, described.Status)
	}
	if u, err := url.Parse(c.Endpoint); err != nil || u.Scheme != "https" {
		return errors.New("the endpoint of EKS cluster " + c.Name + " is not an https:// URL")
	}
	if c.CA, err = base64.StdEncoding.DecodeString(aws.ToString(described.CertificateAuthority.Data)); err != nil {
		return errors.New("the certificate authority of EKS cluster " + c.Name + " is not base64")
	}
	c.ConfigMapOnly = described.AccessConfig == nil || described.AccessConfig.AuthenticationMode == types.AuthenticationModeConfigMap
	if described.ResourcesVpcConfig != nil {
		c.network = *described.ResourcesVpcConfig
	}
	return nil
}
