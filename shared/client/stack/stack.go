// Package stack finds the stack from a laptop, through its outputs.
package stack

import (
	"cmp"
	"context"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// OutputReconcileRole is the output with the ARN of the role that signs in to the hub's EKS clusters.
const OutputReconcileRole = "ReconcileRoleArn"

// Stack is a deployed stack.
type Stack struct {
	Status, Region string
	Outputs        map[string]string
	Ledger         ledger.Store
}

// Home is the SDK's settings, in the stack's region.
func Home(base aws.Config, cfg config.Config) aws.Config {
	base.Region = cmp.Or(cfg.Region, base.Region)
	return base
}

// Find reads the config's stack. Its absence is the Problem StackMissing, and so is
// a stack without outputs, whose Status is then set.
func Find(ctx context.Context, base aws.Config, cfg config.Config) (Stack, error) {
	home := Home(base, cfg)
	if home.Region == "" {
		return Stack{}, finding.Problemf(finding.StackMissing, awsconfig.SetRegion, "the stack's region is not known")
	}
	out, err := cloudformation.NewFromConfig(home).DescribeStacks(ctx, &cloudformation.DescribeStacksInput{StackName: &cfg.StackName})
	if awsconfig.HasCode(err, "ValidationError") && strings.Contains(err.Error(), "does not exist") || err == nil && len(out.Stacks) == 0 {
		return Stack{}, finding.Problemf(finding.StackMissing, "cdk deploy --all", "there is no stack %s in %s", cfg.StackName, home.Region)
	} else if err != nil {
		return Stack{}, awsconfig.Explain("read stack "+cfg.StackName, err)
	}
	stack := Stack{Region: home.Region, Status: string(out.Stacks[0].StackStatus), Outputs: map[string]string{}}
	for _, o := range out.Stacks[0].Outputs {
		stack.Outputs[aws.ToString(o.OutputKey)] = aws.ToString(o.OutputValue)
	}
	if stack.Outputs[env.OutputTable] == "" {
		return Stack{Status: stack.Status}, finding.Problemf(finding.StackMissing, "cdk deploy --all", "stack %s is %s, and has none of amiferry's outputs", cfg.StackName, stack.Status)
	}
	stack.Ledger = ledger.Dynamo{Client: dynamodb.NewFromConfig(home), Table: stack.Outputs[env.OutputTable]}
	return stack, nil
}

// Runs reports whether the stack was deployed with this config, as its file has it.
func (s Stack) Runs(written config.Config) bool {
	digest, err := written.Digest()
	return err == nil && digest == s.Outputs[env.OutputConfigDigest]
}
