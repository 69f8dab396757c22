package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/sim"
	"github.com/amiferry/amiferry/shared/sim/dynamosim"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/eksatest"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
	"github.com/amiferry/amiferry/shared/sim/upgrade"
)

// Exit statuses are written as numbers in this file, so that they are pinned too.

func TestVersion1Flags(t *testing.T) {
	commands := map[string]map[string]string{}
	for _, cmd := range (&app{}).rootCommand().Commands() {
		flags := map[string]string{}
		for _, f := range slices.Concat(visited(cmd.InheritedFlags().VisitAll), visited(cmd.LocalFlags().VisitAll)) {
			flags["--"+f.Name] = fmt.Sprintf("%s, default %q", f.Value.Type(), f.DefValue)
			if f.Shorthand != "" {
				flags["-"+f.Shorthand] = "--" + f.Name
			}
		}
		commands[cmd.Name()] = flags
	}
	upgrade.Names{}.Check(t, "flags.json", commands)
}

func visited[T any](visit func(func(T))) (all []T) {
	visit(func(item T) { all = append(all, item) })
	return all
}

func TestVersion1Reasons(t *testing.T) {
	var reasons []string
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\|").FindAllStringSubmatch(reasonReference(t), -1) {
		reasons = append(reasons, row[1])
	}
	upgrade.Names{}.Check(t, "reasons.json", reasons)
}

func TestVersion1ClusterCommands(t *testing.T) {
	l, names := &stackLaptop{laptop: newLaptop(t), deployed: true}, upgrade.Names{}
	l.cluster.Fallback = true
	l.checkJSON(names, "plan", 2, "plan")
	l.checkJSON(names, "apply-no-wait", 2, "apply --no-wait")
	l.Clock.Advance(l.EC2.CopyTime / 2)
	l.checkJSON(names, "status-copying", 2, "status")
	l.checkJSON(names, "apply", 0, "apply")
	next, err := okdsim.Publish(l.EC2, okdsim.Stream("10.0.20251103-0"))
	programs.Must(t, err)
	programs.Must(t, l.cluster.SetStream(t.Context(), next.JSON))
	programs.Must(t, l.cluster.Scale(t.Context(), "worker", 0)) // so that only the canary boots
	l.runMachineAPI(l.cluster)
	l.checkJSON(names, "adopt", 0, "adopt worker")
	l.checkJSON(names, "rollback", 0, "rollback worker")

	type marked struct {
		Metadata struct {
			Labels      map[string]string `json:"labels,omitempty"`
			Annotations map[string]string `json:"annotations"`
		} `json:"metadata"`
		Spec struct {
			OptOut json.RawMessage `json:"managedBootImages,omitempty"`
		} `json:"spec,omitzero"`
	}
	set, err := kube.Get[marked](t.Context(), l.cluster.Client, okd.MachineSets, "worker")
	programs.Must(t, err)
	configuration, err := kube.Get[marked](t.Context(), l.cluster.Client, okd.MachineConfigurations, "cluster")
	programs.Must(t, err)
	names.Check(t, "okd-marks.json", map[string]marked{"machineset": set, "machineconfiguration": configuration})

	// The history in status must come from version 1's file, found under its name.
	const ledgerName = "ledger-131ff386e39d.json"
	path := filepath.Join(os.Getenv("XDG_STATE_HOME"), "amiferry", ledgerName)
	programs.Must(t, os.Remove(path+"l"))
	old := names.Read(t, "ledger.json")
	l.write(path, regexp.MustCompile(`"expires":"\d{4}`).ReplaceAllString(string(old), `"expires":"2999`))
	l.checkJSON(names, "status", 0, "status")
	l.checkJSON(names, "release", 0, "release --all --yes")
}

func TestVersion1ImageCommands(t *testing.T) {
	l, names := &stackLaptop{laptop: newLaptop(t), deployed: true}, upgrade.Names{}
	l.checkJSON(names, "check-image", 2, "check --image "+l.source+" --region us-east-1 --instance-type m5.large,c9.huge")
	l.checkJSON(names, "copy", 2, "copy "+l.source+" --from us-east-1 --to eu-central-1,us-gov-west-1")
	l.write("amiferry.yaml", `mirrors:
- {name: scos, source: {owner: "531415883065", name: scos-*, region: us-east-1, architectures: amd64}, regions: eu-west-1, publish: /scos, prune: {keep: 1}}`)
	l.checkJSON(names, "config", 0, "config")
	l.checkJSON(names, "mirror", 0, "mirror")
	_, err := okdsim.Publish(l.EC2, okdsim.Stream("10.0.20251103-0"))
	programs.Must(t, err)
	l.run(0, "mirror")
	l.EC2.AgeParameter(rig.Region, "/scos/x86_64", 8*24*time.Hour)
	l.checkJSON(names, "prune-planned", 2, "prune")
	l.checkJSON(names, "prune", 0, "prune --yes")
	l.run(1, "copy")
}

func TestVersion1Stage(t *testing.T) {
	r := stageSetup(t)
	server, _, _ := strings.Cut(r.to, "/account")
	names := upgrade.Names{"host": strings.TrimPrefix(server, "http://"), "file": r.file}
	names.Check(t, "output/stage-failed.json", json.RawMessage(r.run(t, 1, "", r.file, "--to", r.to, "--sha256", strings.Repeat("0", 64), "-o", "json")))
	names.Check(t, "output/stage.json", json.RawMessage(r.run(t, 0, "", r.file, "--to", r.to, "-o", "json")))
}

func TestVersion1EKSAnywhere(t *testing.T) {
	c, site, _ := eksaWithCluster(t)
	names := upgrade.Names{"images": c.images}
	c.write("new.yaml", eksatest.Edit(t, c.manifest, "count: 1", "count: 3", "/old/", "/new/"))
	names.Check(t, "output/check-eksa.json", json.RawMessage(c.run("check -f new.yaml -o json", 2)))
	site.AddHost("cp-4", "cp", false)
	names.Check(t, "output/set-image.json", json.RawMessage(c.run(c.setImage()+" --yes --no-wait -o json", 0)))
	names.Check(t, "eksa-annotations.json", site.Get(eksatest.Datacenters, "prod").Metadata.Annotations)

	// A change that version 1 began is watched, and can be undone.
	site.Patch(eksatest.Datacenters, "prod", `{"metadata": {"annotations": null}}`)
	site.Patch(eksatest.Datacenters, "prod", fmt.Sprintf(`{"metadata": {"annotations": %s}}`, names.Read(t, "eksa-annotations.json")))
	c.run(c.setImage()+" --timeout 5s", 2, "ReimageRunning")
	c.play(func() { site.Refuse(eksatest.NoSpare) })
	c.run(c.setImage(), 2, c.images+"/old/ubuntu-1-31.gz")
}

// stackLaptop adds to the simulator the few calls that connect, status and
// doctor need beyond EC2.
type stackLaptop struct {
	*laptop
	deployed bool
	secret   string
}

func (s *stackLaptop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _, service := ec2sim.Scope(r)
	switch _, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), "."); {
	case action == "PutSecretValue":
		var in struct{ SecretString string }
		_ = json.NewDecoder(r.Body).Decode(&in)
		s.secret = in.SecretString
		fmt.Fprint(w, "{}")
	case action == "GetSecretValue":
		_ = json.NewEncoder(w).Encode(map[string]string{"SecretString": s.secret})
	case service == "sqs":
		fmt.Fprint(w, `{"Attributes": {"ApproximateNumberOfMessages": "0"}}`)
	case service == "cloudtrail":
		fmt.Fprint(w, "{}")
	case service == "sns":
		fmt.Fprint(w, "<Response><ListSubscriptionsByTopicResult/></Response>")
	case service == "cloudformation" && !s.deployed:
		fmt.Fprint(w, "<Response><DescribeStacksResult/></Response>")
	case service == "cloudformation":
		cfg, _ := config.Load("") // a test that has a bad one deploys no stack
		digest, _ := cfg.Digest()
		fmt.Fprint(w, `<DescribeStacksResponse><DescribeStacksResult><Stacks><member><StackStatus>CREATE_COMPLETE</StackStatus><Outputs>
<member><OutputKey>TableName</OutputKey><OutputValue>ledger</OutputValue></member>
<member><OutputKey>ConfigDigest</OutputKey><OutputValue>`+digest+`</OutputValue></member>
<member><OutputKey>TopicArn</OutputKey><OutputValue>arn:aws:sns:eu-west-1:111122223333:topic</OutputValue></member>
<member><OutputKey>EventDeadLetterQueueUrl</OutputKey><OutputValue>http://127.0.0.1/dead-events</OutputValue></member>
<member><OutputKey>WakeupDeadLetterQueueUrl</OutputKey><OutputValue>http://127.0.0.1/dead-wakeups</OutputValue></member>
</Outputs></member></Stacks></DescribeStacksResult></DescribeStacksResponse>`)
	case service == "dynamodb":
		ledger.Sweeps(s.Ledger).Update(r.Context(), "cluster/demo", func(sweep *ledger.Sweep) {
			*sweep = ledger.Sweep{Scope: "cluster/demo", At: time.Date(2026, 9, 1, 9, 0, 0, 0, time.UTC)}
		})
		dynamosim.Table{Store: s.Ledger}.ServeHTTP(w, r)
	default:
		s.EC2.ServeHTTP(w, r)
	}
}

// checkJSON runs a command, and compares its output with version 1's.
func (s *stackLaptop) checkJSON(names upgrade.Names, fixture string, status int, line string) {
	s.t.Helper()
	var stdout, stderr strings.Builder
	a := &app{stdout: &stdout, stderr: &stderr, clock: s.Clock, loadAWS: func(context.Context) (aws.Config, error) {
		cfg := s.EC2.Config(ec2sim.Account, rig.Region)
		cfg.HTTPClient = &http.Client{Transport: sim.Transport{Handler: s}}
		return cfg, nil
	}}
	if got := a.run(s.t.Context(), strings.Fields(line+" -o json")); got != status {
		s.t.Fatalf("amiferry %s: status %d, want %d:\n%s%s", line, got, status, &stdout, &stderr)
	}
	names.AddImages(s.EC2, "us-east-1", rig.Region, "eu-central-1")
	names.Check(s.t, "output/"+fixture+".json", json.RawMessage(stdout.String()))
}

func TestVersion1Connection(t *testing.T) {
	s := &stackLaptop{laptop: newLaptop(t), deployed: true}
	// kubesim has no server-side apply, access reviews or token controller.
	var mu sync.Mutex
	var applied []string
	api := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPatch && !strings.HasSuffix(r.URL.Path, "/selfsubjectaccessreviews") {
			s.cluster.API.ServeHTTP(w, r)
			return
		}
		mu.Lock()
		defer mu.Unlock()
		if r.Method == http.MethodPatch {
			applied = append(applied, r.URL.Path)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"status": {"allowed": true}}`)
	}))
	t.Cleanup(api.Close)
	s.cluster.API.Admit = func(object *unstructured.Unstructured) error {
		object.Object["data"] = map[string]any{"token": base64.StdEncoding.EncodeToString([]byte("made-up-token"))}
		return nil
	}
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: api.Certificate().Raw})
	t.Setenv("KUBECONFIG", programs.KubeconfigFile(t, &rest.Config{Host: api.URL, BearerToken: "admin", TLSClientConfig: rest.TLSClientConfig{CAData: ca}}))
	names := upgrade.Names{"server": api.URL, "ca": base64.StdEncoding.EncodeToString(ca)}

	s.checkJSON(names, "init", 0, "init")
	s.checkJSON(names, "connect", 0, "connect")
	names.Check(t, "connect-objects.json", applied)
	written, err := yaml.YAMLToJSON([]byte(s.secret))
	programs.Must(t, err)
	names.Check(t, "kubeconfig.json", json.RawMessage(written))

	s.secret = string(names.Read(t, "kubeconfig.yaml"))
	s.checkJSON(names, "connect-again", 0, "connect")
	t.Setenv("KUBECONFIG", "absent")
	s.checkJSON(names, "status-deployed", 2, "status")
	s.checkJSON(names, "doctor", 0, "doctor")
}
