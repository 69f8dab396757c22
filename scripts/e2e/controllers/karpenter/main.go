// Karpenter runs Karpenter's own controllers for the end-to-end tests. It differs
// from upstream's program in that it listens on no port, fetches no prices, and
// keeps the time that it is told: one RFC 3339 time to a line, on standard input.
//
// It takes Karpenter's usual flags and variables. "karpenter crds" prints the CRDs.
package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/aws/karpenter-provider-aws/pkg/apis"
	awsv1 "github.com/aws/karpenter-provider-aws/pkg/apis/v1"
	"github.com/aws/karpenter-provider-aws/pkg/cloudprovider"
	"github.com/aws/karpenter-provider-aws/pkg/controllers"
	"github.com/aws/karpenter-provider-aws/pkg/controllers/interruption"
	"github.com/aws/karpenter-provider-aws/pkg/controllers/metrics"
	"github.com/aws/karpenter-provider-aws/pkg/controllers/nodeclaim/garbagecollection"
	"github.com/aws/karpenter-provider-aws/pkg/controllers/providers/pricing"
	"github.com/aws/karpenter-provider-aws/pkg/operator"
	"github.com/awslabs/operatorpkg/controller"
	corecontrollers "sigs.k8s.io/karpenter/pkg/controllers"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
)

func main() {
	if slices.Equal(os.Args[1:], []string{"crds"}) {
		fmt.Printf("%s\n---\n%s\n---\n%s", apis.EC2NodeClassCRD, apis.NodePoolCRD, apis.NodeClaimCRD)
		return
	}
	ctx, op := operator.NewOperator(newCoreOperator(followClock(os.Stdin)))
	awsv1.CapacityReservationsEnabled = true // as the default feature gates have it
	op.WithControllers(ctx, slices.DeleteFunc(allControllers(ctx, op), leftOut)...).Start(ctx)
}

func allControllers(ctx context.Context, op *operator.Operator) []controller.Controller {
	client := op.GetClient()
	cloud := cloudprovider.New(op.InstanceTypesProvider, op.InstanceProvider, op.EventRecorder, client, op.AMIProvider,
		op.SecurityGroupProvider, op.CapacityReservationProvider, op.PlacementGroupProvider, op.InstanceTypeStore, op.CABundle)
	return slices.Concat(
		corecontrollers.NewControllers(ctx, op.Manager, op.Clock, client, op.EventRecorder, cloud, cloud,
			state.NewCluster(op.Clock, client, cloud), op.InstanceTypeStore),
		controllers.NewControllers(ctx, op.Manager, op.Config, op.Clock, op.EC2API, client, op.EventRecorder,
			op.UnavailableOfferingsCache, op.SSMCache, op.ValidationCache, op.RecreationCache, cloud, op.SubnetProvider,
			op.SecurityGroupProvider, op.InstanceProfileProvider, op.InstanceProvider, op.PricingProvider, op.AMIProvider,
			op.LaunchTemplateProvider, op.VersionProvider, op.InstanceTypesProvider, op.CapacityReservationProvider,
			op.PlacementGroupProvider, op.AMIResolver, op.ZonalShiftProvider, op.InstanceStatusProvider, op.CABundle),
	)
}

func leftOut(c controller.Controller) bool {
	switch c.(type) {
	case *pricing.Controller, *metrics.Controller, *interruption.InstanceStatusController:
		return true // the built-in prices serve, and no test has metrics or status checks
	case *garbagecollection.Controller:
		return true // it ages instances by the real clock, and so would end one that has just launched
	}
	return false
}
