package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/ekssim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

// eksLaptop has an EKS cluster as kubectl's current one, as the AWS CLI would write it down.
type eksLaptop struct {
	pinnedLaptop
	*organization
	sim      *ekssim.Sim
	endpoint *ekssim.Cluster
}

func newEKSLaptop(t *testing.T, account string) eksLaptop {
	pinned := newPinnedLaptop(t)
	l := eksLaptop{pinnedLaptop: pinned, organization: newOrganization(pinned.laptop), sim: ekssim.New(pinned.Clock)}
	l.endpoint = l.sim.Add(ekssim.Cluster{Account: account, Region: rig.Region, Name: "shop-prod"}, withApply(l.eks.API))
	t.Cleanup(l.endpoint.Server.Close)
	l.services = l.sim.Before(l.organization)
	own := programs.Kubeconfig(t, &rest.Config{Host: l.endpoint.Server.URL, BearerToken: "made-up", TLSClientConfig: rest.TLSClientConfig{CAData: l.endpoint.CA()}})
	l.write("own.kc", strings.ReplaceAll(string(own), ": test", ": "+l.endpoint.ARN()))
	t.Setenv("KUBECONFIG", "own.kc")
	l.write("amiferry.yaml", "region: eu-west-1\nclusters: [{name: shop, kind: karpenter, eksCluster: shop-prod, account: '"+account+"'}]")
	return l
}

func (l eksLaptop) admits(want map[string][]string) {
	l.t.Helper()
	if diff := cmp.Diff(want, l.sim.Entries(l.endpoint)); diff != "" {
		l.t.Errorf("access entries: %s", diff)
	}
}

func TestConnectAnEKSClusterInAMember(t *testing.T) {
	l := newEKSLaptop(t, memberA)
	reconcile, cli := memberRole(memberA, "reconcile"), memberRole(memberA, "cli")
	l.run(2, "plan", "AccessEntryMissing", "amiferry connect --cluster shop")
	if out := l.run(0, "connect --print", "--principal-arn "+reconcile, "--principal-arn "+cli, "kind: Group", "nodeclaims"); strings.Contains(out, "ServiceAccount") || strings.Contains(out, "patch") {
		t.Errorf("too much is granted in:\n%s", out)
	}
	l.run(2, "connect", "Added: list ec2nodeclasses", "The role must exist first")
	l.sim.MakeRole(reconcile)
	l.sim.MakeRole(cli)
	l.sim.Denies = func(_ ekssim.Identity, action string) bool { return action != "eks:DescribeCluster" }
	l.run(2, "connect", "administrator", "aws eks create-access-entry")
	l.sim.Denies = nil

	l.sim.Admit(l.endpoint, cli, "auditors")
	l.run(0, "connect", "account "+memberA)
	l.admits(map[string][]string{reconcile: {"amiferry"}, cli: {"auditors", "amiferry"}})
	if out := l.run(0, "connect"); strings.Contains(out, "changed") {
		t.Errorf("nothing changed, but:\n%s", out)
	}
	l.run(0, "status", memberA+"  shop", "ec2nodeclass/default")
	l.run(2, "doctor", "The CLI signs in from here", "The function's role has an access entry")

	l.sim.MakeRole(cli)
	l.run(2, "plan", "amiferry connect --rotate")
	l.run(0, "connect --rotate")
	l.run(0, "status", "ec2nodeclass/default")

	l.sim.Denies = func(_ ekssim.Identity, action string) bool { return action == "eks:CreateAccessEntry" }
	l.run(2, "connect --rotate", "the old access entry is deleted", "--kubernetes-groups auditors amiferry")
	l.sim.Denies = nil
	l.sim.Admit(l.endpoint, cli, "auditors", "amiferry")
	l.run(0, "connect")

	l.run(0, "connect --remove", "Disconnected")
	l.admits(map[string][]string{cli: {"auditors"}})
	l.sim.Admit(l.endpoint, reconcile) // as an entry that has only access policies
	l.run(0, "connect --remove", "was left as it is")
	l.admits(map[string][]string{reconcile: nil, cli: {"auditors"}})
	l.run(2, "doctor", "has no access entry")
	l.endpoint.Mode = "CONFIG_MAP"
	l.run(2, "connect", "aws-auth", "update-cluster-config")
}

func TestConnectAnEKSClusterInTheHub(t *testing.T) {
	l := newEKSLaptop(t, ec2sim.Account)
	l.sim.MakeRole(hubRole)
	l.deployed = false
	l.run(0, "connect --print", "ROLE_ARN", "ReconcileRoleArn")
	l.run(2, "connect", "cdk deploy --all")
	l.deployed = true
	l.run(1, "connect --server https://example.com", "--server")
	l.run(1, "connect"+l.own, "EKS cluster shop-prod is at", "--context")
	l.admits(map[string][]string{})
	l.run(0, "connect")
	l.admits(map[string][]string{hubRole: {"amiferry"}})
	l.run(2, "plan", "your own AWS identity")
	l.run(0, "status --kubeconfig own.kc --cluster shop", "ec2nodeclass/default")
	l.run(2, "doctor", "NotChecked", "the rights of the group amiferry were not checked", "--context")
	l.run(2, "doctor --kubeconfig own.kc", "The group amiferry has every right")
	l.run(0, "connect --remove")
	l.admits(map[string][]string{})

	// The pinned laptop's kubeconfig reaches the cluster as a proxy's would.
	l.run(1, "connect --remove"+l.own, "--replace")
	l.run(0, "connect --remove --replace"+l.own, "Disconnected")
	l.configure("")
	l.run(1, "connect --remove --replace"+l.own, "only one of them")
}

func TestInitKnowsEKSAndAccounts(t *testing.T) {
	for account, want := range map[string]string{ec2sim.Account: "", memberA: memberA} {
		l := newEKSLaptop(t, account)
		programs.Must(t, os.Remove("amiferry.yaml"))
		l.run(1, "init --mode repair", "nothing was written")
		l.run(1, "init --account "+memberB, "a cluster of account "+account)
		l.run(0, "init", "karpenter cluster shop-prod", "Then run:\namiferry connect")
		out := l.run(0, "config", "eksCluster: shop-prod", "mode: propose", want)
		if strings.Contains(out, "account") != (want != "") || strings.Contains(out, "kubeconfigSecret") {
			t.Errorf("for account %s:\n%s", account, out)
		}
	}

	l := newLaptop(t)
	l.account = memberB
	l.run(0, "init", "account "+memberB+", which has no instance of this cluster")
	l.run(1, "init --config bad.yaml --account 42x", "account")
	l.run(0, "init --config member.yaml --account 1111-2222-3333", "with the hub's credentials", "in account "+ec2sim.Account+" the output of:\namiferry member-template")
	l.run(0, "config --config member.yaml", ec2sim.Account, "kubeconfigSecret")
}

// withApply adds the server-side apply and the access reviews that kubesim lacks.
func withApply(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "subjectaccessreviews") {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"status": {"allowed": true}}`)
			return
		}
		if strings.Contains(r.Header.Get("Content-Type"), "apply-patch") {
			api.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodDelete, r.URL.Path, strings.NewReader("{}")))
			r.Method, r.URL.Path = http.MethodPost, path.Dir(r.URL.Path)
		}
		api.ServeHTTP(w, r)
	})
}
