package stack

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/parallel"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
)

// Finder learns, once for a command, whether there is a stack.
type Finder struct {
	// none is --no-stack, which settles the question where CloudFormation cannot be asked.
	none    bool
	lookIn  func(region string) func() (Stack, error)
	regions []string
	looks   []func() (Stack, error)
}

// NewFinder sends nothing yet.
func NewFinder(ctx context.Context, base aws.Config, cfg config.Config, none bool) *Finder {
	f := &Finder{none: none, lookIn: func(region string) func() (Stack, error) {
		there := cfg
		there.Region = region
		return parallel.OnceValues(func() (Stack, error) { return Find(ctx, base, there) })
	}}
	f.AlsoIn(Home(base, cfg).Region)
	return f
}

// AlsoIn adds a region in which the stack may be. Call it before any work starts.
func (f *Finder) AlsoIn(region string) {
	if region != "" && !slices.Contains(f.regions, region) {
		f.regions, f.looks = append(f.regions, region), append(f.looks, f.lookIn(region))
	}
}

// Stack gives the deployed stack. The Problem StackMissing means that there is none. Any other error means that this is not known.
func (f *Finder) Stack() (Stack, error) {
	var last Stack
	var missing, doubt error
	for _, look := range f.looks {
		switch s, err := look(); {
		case err == nil:
			return s, nil
		case finding.Is(err, finding.StackMissing):
			last, missing = s, err
		default:
			doubt = cmp.Or(doubt, err)
		}
	}
	const orSay = " If no stack is deployed, give --no-stack."
	switch {
	case f.none:
		return Stack{}, finding.Problemf(finding.StackMissing, "cdk deploy --all", "--no-stack says that there is no stack")
	case len(f.looks) == 0:
		return Stack{}, finding.Problemf(finding.LedgerUnreadable, awsconfig.SetRegion+orSay, "no region is set in which to look for a stack")
	case doubt == nil:
		return last, missing
	}
	p := finding.Problemf(finding.LedgerUnreadable, "Allow cloudformation:DescribeStacks."+orSay, "whether there is a stack is not known: %w", doubt)
	if cause, ok := errors.AsType[*finding.Problem](doubt); ok && cause.Transient {
		p.Next, p.Transient = "Run the command again."+orSay, true
	}
	return Stack{}, p
}
