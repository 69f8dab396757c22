//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"slices"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/kube"
	ks "github.com/amiferry/amiferry/shared/sim/karpentersim"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/programs"
)

// BenchmarkClasses has the function move every class of a cluster, each with a pool of 17 nodes.
// The API server is kubesim, as a real one takes minutes to fill. No controller runs on it, so there is no canary.
func BenchmarkClasses(b *testing.B) {
	const older, newer, name = "al2023@v20260818", "al2023@v20260828", "class-0000"
	m := startMoto(b)
	for _, classes := range []int{120, 1200} {
		b.Run(fmt.Sprint(classes, " classes"), func(b *testing.B) {
			ctx, api := b.Context(), kubesim.New(clock.Real{})
			api.SetVersion("1.34")
			s := deploy(b, m, "region: eu-west-1\nclusters: [{name: shop, kind: karpenter, mode: follow, canary: false, kubeconfigSecret: amiferry/shop}]")
			aws := &ks.AWS{EC2: s.ec2, Region: home}
			aws.Release(older, "1.34")
			c, err := ks.Install(ctx, api.Config(), aws, "shop")
			programs.Must(b, err)
			c.JoinTime = 0
			programs.Must(b, c.AddClass(ctx, ks.Class{Name: name, Alias: older}))
			programs.Must(b, c.AddPool(ctx, ks.Pool{Name: name, Class: name, Nodes: 17}))
			programs.Must(b, c.Run(ctx))
			programs.Must(b, c.Run(ctx))
			for _, resource := range []kube.Resource{ks.Classes, ks.Pools, ks.Claims, ks.NodeObjects} {
				objects, err := kube.List[json.RawMessage](ctx, c.Client, resource)
				programs.Must(b, err)
				for i := 1; i < classes; i++ {
					for _, object := range objects {
						programs.Must(b, api.Restore(resource, bytes.ReplaceAll(object, []byte(name), fmt.Appendf(nil, "class-%04d", i))))
					}
				}
			}
			server := httptest.NewTLSServer(api)
			defer server.Close()
			ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
			s.storeKubeconfig("shop", &rest.Config{Host: server.URL, BearerToken: "made-up", TLSClientConfig: rest.TLSClientConfig{CAData: ca}})
			adopt := []string{"adopt", "--no-stack", "--no-wait"}
			for i := range classes {
				adopt = append(adopt, fmt.Sprintf("class-%04d", i))
			}
			s.cli(0, adopt...)

			sweep := func() time.Duration { return timed(func() { s.invoke("reconcile", wakeup("shop")) }) }
			b.ReportMetric(median(3, sweep).Seconds(), "sweep-s")
			aws.Release(newer, "1.34")
			b.ReportMetric(sweep().Seconds(), "move-s")
			all, err := kube.List[ks.NodeClass](ctx, c.Client, ks.Classes)
			if err != nil || len(all) != classes || slices.ContainsFunc(all, func(class ks.NodeClass) bool { return class.Alias() != newer }) {
				b.Fatalf("not all %d classes have moved: %v", classes, err)
			}
			b.ReportMetric(float64(programs.Peak(s.functions["reconcile"].pids[0]))/1e6, "peak-MB")
			b.ReportMetric(0, "ns/op")
		})
	}
}
