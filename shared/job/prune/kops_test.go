package prune_test

import (
	"errors"
	"testing"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/job/inventory"
	"github.com/amiferry/amiferry/shared/job/prune"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/nodesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	ft "github.com/amiferry/amiferry/shared/sim/rigtest"
)

// kops configures a cluster of that kind, which a kubeconfig would reach.
func (w world) kops(keys string) *kubesim.Server {
	w.Configure(mirror+"\nclusters: [{name: prod, kind: kops, region: eu-west-1, %s}]", "prune: {keep: 1}", keys)
	api := kubesim.New(w.Clock)
	w.Reach("prod", api.Config())
	return api
}

func TestAnIdleClassOnKopsKeepsItsImage(t *testing.T) {
	w := newWorld(t)
	api := w.kops("kubeconfigSecret: s")
	client, err := kube.New(api.Config())
	ft.Must(t, err)
	ft.Must(t, client.Create(t.Context(), ks.Classes,
		okdsim.Object(`{apiVersion: karpenter.k8s.aws/v1, kind: EC2NodeClass, metadata: {name: batch}, spec: {amiSelectorTerms: [{id: %s}]}}`, w.old.ID), nil))
	ft.Says(t, w.prune(prune.Request{}), "ok Kept", "ec2nodeclass/batch in cluster prod")

	api.Before = func(kubesim.Request) error { return errors.New("down") }
	ft.Says(t, w.prune(prune.Request{}), "waiting PruneBlocked", "cluster prod")
	ft.Equal(t, "the copies", w.Names(ft.Home), []string{"os-1", "os-2"})
}

func TestKopsWithNoKarpenterHoldsNothing(t *testing.T) {
	for _, keys := range []string{"", "kubeconfigSecret: s"} {
		w := newWorld(t)
		w.kops(keys)
		w.prune(prune.Request{})
		ft.Equal(t, "the copies with {"+keys+"}", w.Names(ft.Home), []string{"os-2"})
	}
}

func TestKopsThatHasRunKarpenterNeedsAKubeconfig(t *testing.T) {
	w := newWorld(t)
	w.kops("")
	node := nodesim.Add(w.EC2, nodesim.Group{
		Platform: inventory.Kops, Region: ft.Home, Cluster: "prod", Name: "spot", Image: "ami-0123456789abcdef0", Tags: map[string]string{cloud.TagNodeClass: "spot"},
	})[0]
	ft.Says(t, w.prune(prune.Request{}), "attention PruneBlocked", "kubeconfigSecret")
	w.EC2.Terminate(node, "Client.UserInitiatedShutdown")
	ft.Says(t, w.prune(prune.Request{}), "attention PruneBlocked", "kubeconfigSecret")
	ft.Equal(t, "the copies", w.Names(ft.Home), []string{"os-1", "os-2"})

	w.kops("kubeconfigSecret: s")
	w.prune(prune.Request{})
	ft.Equal(t, "once it can be read", w.Names(ft.Home), []string{"os-2"})
}
