package main

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	awscontrollers "sigs.k8s.io/cluster-api-provider-aws/v2/controllers"
	awswebhooks "sigs.k8s.io/cluster-api-provider-aws/v2/webhooks"
	"sigs.k8s.io/cluster-api/api/core/v1beta2/index"
	"sigs.k8s.io/cluster-api/controllers"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/webhooks"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
)

// gracePeriod is how long the API server may be silent before Machines say so. No test is to see that.
const gracePeriod = time.Hour

// options caps the pause between retries, which upstream lets grow to 16 minutes.
func options() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: 4,
		CacheSyncTimeout:        5 * time.Minute,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](100*time.Millisecond, 3*time.Second),
	}
}

func addControllers(ctx context.Context, m ctrl.Manager) {
	must(index.AddDefaultIndexes(ctx, m))
	cached, direct := m.GetClient(), m.GetAPIReader()
	nodes, err := clustercache.SetupWithManager(ctx, m, clustercache.Options{
		SecretClient: direct,
		Cache:        clustercache.CacheOptions{Indexes: []clustercache.CacheOptionsIndex{clustercache.NodeProviderIDIndex}},
		Client:       clustercache.ClientOptions{UserAgent: "cluster-api", Timeout: time.Minute},
	}, options())
	must(err)
	events := m.GetEventRecorderFor("awsmachine-controller") //nolint:staticcheck // the provider takes only the old recorder
	for _, c := range []interface {
		SetupWithManager(context.Context, ctrl.Manager, controller.Options) error
	}{
		&controllers.ClusterReconciler{Client: cached, APIReader: direct, ClusterCache: nodes, RemoteConnectionGracePeriod: gracePeriod},
		&controllers.MachineSetReconciler{Client: cached, APIReader: direct, ClusterCache: nodes},
		&controllers.MachineReconciler{Client: cached, APIReader: direct, ClusterCache: nodes, RemoteConditionsGracePeriod: gracePeriod},
		&awscontrollers.AWSMachineReconciler{Client: cached, Log: ctrl.Log, Recorder: events},
		&awscontrollers.AWSMachineTemplateReconciler{Client: cached},
	} {
		must(c.SetupWithManager(ctx, m, options()))
	}
}

func addWebhooks(m ctrl.Manager) {
	for _, w := range []interface{ SetupWebhookWithManager(ctrl.Manager) error }{
		&webhooks.Cluster{Client: m.GetClient()}, &webhooks.MachineSet{}, &webhooks.Machine{},
		&awswebhooks.AWSClusterControllerIdentity{}, &awswebhooks.AWSCluster{}, &awswebhooks.AWSMachineTemplate{}, &awswebhooks.AWSMachine{},
	} {
		must(w.SetupWebhookWithManager(m))
	}
}
