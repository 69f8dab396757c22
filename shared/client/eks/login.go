package eks

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/finding"
)

// reuse is how long one token serves. EKS takes it for 15 minutes, which leaves
// room for a slow clock, and asks STS about each token that it has not seen.
const reuse = 5 * time.Minute

// login is a kube.Login whose tokens are presigned calls of GetCallerIdentity.
type login struct {
	cluster     Cluster
	credentials aws.CredentialsProvider
	clock       clock.Clock
	personal    bool

	mu         sync.Mutex
	token      string
	signedAt   time.Time
	signedWith aws.Credentials
}

// Token also signs anew for new credentials, since a token ends with those that signed it.
func (l *login) Token(ctx context.Context) (string, error) {
	credentials, err := l.credentials.Retrieve(ctx)
	if err != nil {
		return "", awsconfig.Explain("sign in to EKS cluster "+l.cluster.Name, fmt.Errorf("get identity: %w", err))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// Round drops the monotonic reading, which stands still while a laptop sleeps.
	if now := l.clock.Now().Round(0); credentials != l.signedWith || now.Sub(l.signedAt).Abs() >= reuse {
		token, err := sign(ctx, l.cluster, credentials, now)
		if err != nil {
			return "", fmt.Errorf("sign a token for EKS cluster %s: %w", l.cluster.Name, err)
		}
		l.token, l.signedAt, l.signedWith = token, now, credentials
	}
	return l.token, nil
}

// sign sends nothing. It ignores AWS_ENDPOINT_URL, since EKS takes only STS's own hosts.
func sign(ctx context.Context, c Cluster, credentials aws.Credentials, now time.Time) (string, error) {
	endpoint, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{Region: &c.Region})
	if err != nil {
		return "", err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+endpoint.URI.Host+"/?Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Expires=60", nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("x-k8s-aws-id", c.Name)
	url, _, err := v4.NewSigner().PresignHTTP(ctx, credentials, req, fmt.Sprintf("%x", sha256.Sum256(nil)), "sts", c.Region, now)
	return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(url)), err
}

const personalAdvice = "The CLI signs in with your own AWS identity. Give that an access entry in the Kubernetes group " + Group + ", or use your kubeconfig with --context."

func (l *login) Advise(p *finding.Problem) {
	switch {
	case p.Reason == finding.CredentialRejected:
		p.Reason, p.Err = finding.AccessEntryMissing, errors.New("EKS cluster "+l.cluster.Name+" does not let amiferry's role in: it has no access entry, or was made again since")
		p.Next = "Make the access entry with:\namiferry connect\nIf the role was made again:\namiferry connect --rotate"
		if l.personal {
			p.Next, p.Err = personalAdvice, errors.New("EKS cluster "+l.cluster.Name+" does not let your AWS identity in")
		}
	case p.Reason == finding.ClusterForbidden && l.personal:
		p.Next = personalAdvice
	case p.Reason == finding.ClusterUnreachable && !p.Transient:
		p.Next = l.cluster.route()
	}
}

// route says what it takes to reach the endpoint.
func (c Cluster) route() string {
	const network = "For the stack, give the cluster a `network` in amiferry.yaml, with subnets "
	switch admitted := c.network.PublicAccessCidrs; {
	case !c.network.EndpointPublicAccess:
		return "The endpoint is private, in " + aws.ToString(c.network.VpcId) + ". " + network + "that are routed to it and let in by its security group."
	case len(admitted) > 0 && !slices.Contains(admitted, "0.0.0.0/0"):
		return "The public endpoint admits only " + strings.Join(admitted, ", ") + ". " + network + "whose NAT address is among those."
	}
	return "The endpoint is public. Check the route to it from here, or from the subnets of `network` in amiferry.yaml."
}
