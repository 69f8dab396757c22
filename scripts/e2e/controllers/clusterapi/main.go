// Clusterapi runs the controllers and webhooks of Cluster API and its AWS provider
// for the end-to-end tests. It differs from upstream's programs in that it has only
// what MachineSets need, listens on loopback alone, and retries within seconds.
//
// Its arguments are the webhooks' port and the folders of the two Go modules, from
// which it installs the CRDs and webhooks. It ends with its standard input.
package main

import (
	"io"
	"log"
	"os"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	awsv1 "sigs.k8s.io/cluster-api-provider-aws/v2/api/v1beta2"
	"sigs.k8s.io/cluster-api-provider-aws/v2/feature"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: clusterapi PORT CLUSTER_API_DIR PROVIDER_DIR")
	}
	port, err := strconv.Atoi(os.Args[1])
	must(err)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0) // the test has gone
	}()
	ctrl.SetLogger(klog.Background())
	must(apiextensionsv1.AddToScheme(scheme.Scheme))
	must(clusterv1.AddToScheme(scheme.Scheme))
	must(awsv1.AddToScheme(scheme.Scheme))
	// OpenShift boots with Ignition. The rate limit would add a second to each step of a Machine.
	must(feature.MutableGates.Set("BootstrapFormatIgnition=true,ReconcilerRateLimiting=false,MachinePool=false"))

	config := ctrl.GetConfigOrDie()
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Metrics:       server.Options{BindAddress: "0"},
		WebhookServer: install(config, port, os.Args[2], os.Args[3]),
		Client:        client.Options{Cache: &client.CacheOptions{DisableFor: []client.Object{&corev1.Secret{}}, Unstructured: true}},
	})
	must(err)
	ctx := ctrl.SetupSignalHandler()
	addControllers(ctx, manager)
	addWebhooks(manager)
	must(manager.Start(ctx))
}

func must(err error) {
	if err != nil {
		log.Panic(err)
	}
}
