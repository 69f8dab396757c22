package main

import (
	"context"

	"github.com/go-logr/zapr"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	v1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeoverlay"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/logging"
	"sigs.k8s.io/karpenter/pkg/operator/options"
)

// newCoreOperator stands in for operator.NewOperator, which always listens on every address.
func newCoreOperator(clock *toldClock) (context.Context, *operator.Operator) {
	ctx := injection.WithOptionsOrDie(context.Background(), options.Injectables...)
	logger := zapr.NewLogger(logging.NewLogger(ctx, "controller"))
	log.SetLogger(logger)
	ctx = log.IntoContext(ctx, logger)

	config := ctrl.GetConfigOrDie()
	config.UserAgent = operator.AppName
	config.ContentType = runtime.ContentTypeJSON // the tests rewrite the times in it
	manager := lo.Must(ctrl.NewManager(config, ctrl.Options{
		Logger: logging.IgnoreDebugEvents(logger), Metrics: server.Options{BindAddress: "0"}, BaseContext: func() context.Context { return ctx },
	}))
	addIndexes(ctx, manager.GetFieldIndexer())
	return ctx, &operator.Operator{
		Manager: clockedManager{manager, clock}, Clock: clock,
		KubernetesInterface: kubernetes.NewForConfigOrDie(config), InstanceTypeStore: nodeoverlay.NewInstanceTypeStore(),
		EventRecorder: events.NewRecorder(manager.GetEventRecorderFor(operator.AppName)), //nolint:staticcheck // Karpenter takes only the old recorder
	}
}

// addIndexes adds the fields that the controllers list objects by.
func addIndexes(ctx context.Context, to client.FieldIndexer) {
	index(ctx, to, "spec.nodeName", func(p *corev1.Pod) string { return p.Spec.NodeName })
	index(ctx, to, "spec.providerID", func(n *corev1.Node) string { return n.Spec.ProviderID })
	index(ctx, to, "spec.nodeName", func(a *storagev1.VolumeAttachment) string { return a.Spec.NodeName })
	index(ctx, to, "status.providerID", func(c *v1.NodeClaim) string { return c.Status.ProviderID })
	for field, of := range map[string]func(*v1.NodeClassReference) string{
		"group": func(r *v1.NodeClassReference) string { return r.Group },
		"kind":  func(r *v1.NodeClassReference) string { return r.Kind },
		"name":  func(r *v1.NodeClassReference) string { return r.Name },
	} {
		index(ctx, to, "spec.nodeClassRef."+field, func(c *v1.NodeClaim) string { return of(c.Spec.NodeClassRef) })
		index(ctx, to, "spec.template.spec.nodeClassRef."+field, func(p *v1.NodePool) string { return of(p.Spec.Template.Spec.NodeClassRef) })
	}
}

func index[T any, P interface {
	*T
	client.Object
}](ctx context.Context, to client.FieldIndexer, field string, value func(P) string) {
	lo.Must0(to.IndexField(ctx, P(new(T)), field, func(o client.Object) []string { return []string{value(o.(P))} }))
}
