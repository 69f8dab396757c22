//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/cfn"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/ekssim"
	"github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

func installKarpenterCRDs(t *testing.T, api *programs.APIServer) {
	api.Apply(t, programs.CRDs(t, "karpenter"))
}

// withEKS puts an API server behind an EKS endpoint, and EKS in front of the
// account's gateway. The functions' calls there are judged by their roles too.
func (s *stack) withEKS(api *programs.APIServer, name string) (*ekssim.Sim, *ekssim.Cluster) {
	proxy, err := ekssim.Proxy(api.Admin)
	programs.Must(s.t, err)
	eks := ekssim.New(clock.Real{})
	cluster := eks.Add(ekssim.Cluster{Account: ec2sim.Account, Region: home, Name: name}, proxy)
	s.t.Cleanup(cluster.Server.Close)
	eks.Lookup = func(key, _ string) (ekssim.Identity, bool) {
		if role, isFunction := s.roles[key]; isFunction {
			return ekssim.Identity{Principal: role.ARN(), SecretKey: "made-up"}, true
		}
		return ekssim.Identity{Principal: "arn:aws:iam::" + ec2sim.Account + ":user/person", SecretKey: "made-up"}, key == "person"
	}
	eks.Denies = func(who ekssim.Identity, action string) bool {
		for _, role := range s.roles {
			if role.ARN() == who.Principal {
				allowed, _ := s.iam.Allows(role, cfn.Access{Action: action, Resource: cluster.ARN()})
				return !allowed
			}
		}
		return false
	}
	gateway := httptest.NewServer(eks.Before(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, _, service := ec2sim.Scope(r); service != "cloudformation" {
			s.ServeHTTP(w, r)
			return
		}
		// moto holds only the stateful resources, and so no role.
		fmt.Fprint(w, "<R><DescribeStacksResult><Stacks><member><Outputs>")
		for _, output := range []string{"TableName", "TopicArn", "ReconcileRoleArn"} {
			value := s.template.Output(s.t, output)
			if s.template.Resources[value].Type == "AWS::IAM::Role" { // a template gives a role's logical id for its ARN
				value = s.template.Role(s.t, value).ARN()
			}
			fmt.Fprintf(w, "<member><OutputKey>%s</OutputKey><OutputValue>%s</OutputValue></member>", output, value)
		}
		fmt.Fprint(w, "</Outputs></member></Stacks></DescribeStacksResult></R>")
	})))
	s.t.Cleanup(gateway.Close)
	s.endpoint = gateway.URL
	return eks, cluster
}

// TestKarpenter goes from connect to followed pins of both families. The function
// gets in by its token alone, and has only the RBAC that connect gave its group.
// The canary is left to the stories on the real controllers.
func TestKarpenter(t *testing.T) {
	const config = "region: eu-west-1\nclusters: [{name: shop, kind: karpenter, eksCluster: shop-prod, canary: false, mode: %s}]"
	api := programs.StartAPIServer(t)
	installKarpenterCRDs(t, api)
	s := newAccount(t, startMoto(t))
	eks, endpoint := s.withEKS(api, "shop-prod")
	configure := func(mode string) {
		programs.Must(t, os.WriteFile(filepath.Join(s.dir, "amiferry.yaml"), fmt.Appendf(nil, config, mode), 0o600))
	}
	template := synth(t, fmt.Sprintf(config, "follow"))[0]
	s.moto.createState(t, "karpenter", template)
	s.run("karpenter", template)
	role := s.roles["reconcile"].ARN()
	eks.MakeRole(role)

	version, err := api.Client.Version(t.Context())
	programs.Must(t, err)
	aws := &karpentersim.AWS{EC2: s.ec2, Region: home}
	c, err := karpentersim.Install(t.Context(), api.Admin, aws, "shop-prod")
	programs.Must(t, err)
	older := map[string]string{"al2023": "al2023@v20260818", "bottlerocket": "bottlerocket@v1.46.0"}
	newer := map[string]string{"al2023": "al2023@v20260828", "bottlerocket": "bottlerocket@v1.47.0"}
	for family, pin := range older {
		aws.Release(pin, version)
		aws.Release(newer[family], version)
		programs.Must(t, c.AddClass(t.Context(), karpentersim.Class{Name: family, Alias: pin}))
		programs.Must(t, c.AddPool(t.Context(), karpentersim.Pool{Name: family, Class: family, Nodes: 2}))
	}
	sweep := func(reason finding.Reason, times int, pins map[string]string) {
		t.Helper()
		programs.Must(t, c.Run(t.Context()))
		s.notifications()
		s.sweep()
		var told []finding.Finding
		for _, n := range s.notifications() {
			told = append(told, n.Findings...)
		}
		if got := slices.DeleteFunc(slices.Clone(told), func(f finding.Finding) bool { return f.Reason != reason }); len(got) != times {
			t.Errorf("told %+v, want %s %d times", told, reason, times)
		}
		for family, want := range pins {
			if class, err := c.Class(t.Context(), family); err != nil || class.Alias() != want {
				t.Fatalf("the class is %+v (%v), want %s", class.Spec, err, want)
			}
		}
	}
	own := programs.KubeconfigFile(t, &rest.Config{Host: endpoint.Server.URL, BearerToken: api.Admin.BearerToken, TLSClientConfig: rest.TLSClientConfig{CAData: endpoint.CA()}})
	exits := func(status int, line string) string {
		return s.cli(status, append(strings.Fields(line), "--cluster", "shop", "--kubeconfig", own)...)
	}
	cli := func(line string) string { return exits(0, line) }

	sweep(finding.AccessEntryMissing, 1, older)
	configure("propose")
	wantText(t, cli("connect"), "Gave "+role+" an access entry")
	sweep(finding.EditProposed, 2, older)

	// The rights of propose do not let the function write.
	configure("follow")
	cli("adopt al2023 bottlerocket")
	sweep(finding.ClusterForbidden, 2, older)
	// Nor do the administrator's own rights hide that from doctor.
	wantText(t, exits(2, "doctor"), "the group amiferry may not patch ec2nodeclasses")
	wantText(t, cli("connect"), "Added: ", "patch ec2nodeclasses", "delete nodeclaims")
	wantText(t, exits(2, "doctor"), "The group amiferry has every right")
	sweep(finding.NewRelease, 2, newer)
	for range 8 {
		programs.Must(t, c.Run(t.Context()))
	}
	for _, pin := range newer {
		if nodes := c.Nodes[aws.Image(pin, version, karpentersim.X86).ID]; nodes != 2 {
			t.Errorf("%d nodes run %s, want 2", nodes, pin)
		}
	}
	sweep(finding.NodeJoined, 2, newer)
	s.wantQuiet()

	// The CRD takes a version that does not exist.
	programs.Must(t, c.AddClass(t.Context(), karpentersim.Class{Name: "dead", Alias: "al2023@v20260820"}))
	sweep(finding.PinUnresolved, 1, newer)

	// Karpenter runs only in sweep, so the change is left waiting.
	wantText(t, exits(2, "rollback al2023 bottlerocket"), "RolledBack")
	sweep(finding.NewRelease, 0, older)

	cli("connect --remove")
	sweep(finding.AccessEntryMissing, 1, older)
}
