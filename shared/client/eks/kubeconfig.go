package eks

import (
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"k8s.io/client-go/rest"
)

// Named reads what a person's kubeconfig tells of an EKS cluster. label is the
// name of its cluster entry, which the AWS CLI sets to the ARN. Either result may be "".
func Named(own *rest.Config, label string) (name, account string) {
	if parsed, err := arn.Parse(label); err == nil && parsed.Service == "eks" {
		return strings.TrimPrefix(parsed.Resource, "cluster/"), parsed.AccountID
	}
	if own.ExecProvider == nil {
		return "", ""
	}
	// The flags of aws eks get-token and of aws-iam-authenticator.
	args := own.ExecProvider.Args
	if i := slices.IndexFunc(args, func(arg string) bool { return arg == "--cluster-name" || arg == "--cluster-id" || arg == "-i" }); i >= 0 && i+1 < len(args) {
		return args[i+1], ""
	}
	return "", ""
}

// Region is the region in the ARN that labels a kubeconfig's cluster, or "". The login
// program's --region will not do: it chooses only which STS endpoint signs the token.
func Region(label string) string {
	if parsed, err := arn.Parse(label); err == nil && parsed.Service == "eks" {
		return parsed.Region
	}
	return ""
}
