package doctor

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"

	"github.com/amiferry/amiferry/shared/client/awsconfig"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/finding"
)

// networks checks each network's function. Its clusters' sweeps show whether it reaches them.
func (d Doctor) networks(ctx context.Context) []finding.Finding {
	var functions []string
	pages := cloudformation.NewListStackResourcesPaginator(cloudformation.NewFromConfig(d.home()), &cloudformation.ListStackResourcesInput{StackName: &d.Config.StackName})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return failed("networks", awsconfig.Explain("list the stack's resources", err))
		}
		for _, r := range page.StackResourceSummaries {
			if aws.ToString(r.ResourceType) == "AWS::Lambda::Function" {
				functions = append(functions, aws.ToString(r.PhysicalResourceId))
			}
		}
	}
	networks, client := d.Config.Networks(), lambda.NewFromConfig(d.home())
	var checks []check
	for _, id := range slices.Sorted(maps.Keys(networks)) {
		checks = append(checks, func(ctx context.Context) []finding.Finding {
			object := "network/" + networks[id].VpcID + "/" + id
			i := slices.IndexFunc(functions, func(name string) bool { return strings.HasSuffix(name, env.NetworkFunction("-reconcile-", id)) })
			if i < 0 {
				return problem(object, finding.Attention, finding.NetworkFunctionDown, "cdk deploy --all", "The stack has no function for this network.")
			}
			return d.function(ctx, client, object, functions[i])
		})
	}
	return runAll(ctx, checks)
}

func (d Doctor) function(ctx context.Context, client *lambda.Client, object, name string) []finding.Finding {
	function, err := client.GetFunctionConfiguration(ctx, &lambda.GetFunctionConfigurationInput{FunctionName: &name})
	switch {
	case err != nil:
		return failed(object, awsconfig.Explain("read function "+name, err))
	case function.State != types.StateActive:
		return problem(object, finding.Attention, finding.NetworkFunctionDown, "Check that its subnets and security group exist, and that the subnets have free addresses.",
			"Function %s is %s. %s", name, function.State, aws.ToString(function.StateReason))
	}
	mappings, err := client.ListEventSourceMappings(ctx, &lambda.ListEventSourceMappingsInput{FunctionName: &name})
	switch {
	case err != nil:
		return failed(object, awsconfig.Explain("list the mappings of "+name, err))
	case !slices.ContainsFunc(mappings.EventSourceMappings, func(m types.EventSourceMappingConfiguration) bool { return aws.ToString(m.State) == "Enabled" }):
		return problem(object, finding.Attention, finding.NetworkFunctionDown, "Enable its mapping:\n"+d.awsCommand("lambda", "list-event-source-mappings", "--function-name", name),
			"Function %s takes nothing from its queue.", name)
	}
	return passed(object, "Function %s is active, and takes wake-ups from its queue.", name)
}
