//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/amiferry/amiferry/infra/e2e/programs"
	"github.com/amiferry/amiferry/shared/clock"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/vhdsim"
)

// BenchmarkColdStart times each function from exec to its first response. AWS
// refuses every call at once, so that no stand-in's speed counts.
func BenchmarkColdStart(b *testing.B) {
	var calls atomic.Int64
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		w.WriteHeader(http.StatusBadRequest)
	}))
	defer refusing.Close()
	web, url := startWeb(b)
	web.Serve("/s", vhdsim.Stream("10.0.20260819-0", url+"/disk", nil, nil))
	tp := synth(b, fmt.Sprintf(
		"%s\nmirrors: [{name: scos, source: {stream: %s/s}, regions: eu-west-1, azure: {container: %[2]s/vhd, credentialsSecret: a}}]", oneCluster, url))[0]

	for _, f := range [][2]string{
		{"infra/e2e/testdata/bare", "schedule.json"}, {"functions/triage", "schedule.json"}, {"functions/copy", "ami-available.json"},
		{"functions/discover", "schedule.json"}, {"functions/reconcile", "reconcile-wakeup.json"}, {"functions/stage", "upstream-vhd-discovered.json"},
	} {
		b.Run(filepath.Base(f[0]), func(b *testing.B) {
			path, dir := binary(b, f[0]), b.TempDir()
			env := programs.Env(b, "AWS_REGION="+home, "AWS_ENDPOINT_URL="+refusing.URL, "AWS_ACCESS_KEY_ID=a", "AWS_SECRET_ACCESS_KEY=b")
			if function, deployed := tp.Functions(b)[filepath.Base(f[0])]; deployed {
				dir, env = tp.Asset(function), append(env, function.Env()...)
			}
			info, err := os.Stat(path)
			programs.Must(b, err)
			const runs = 101
			payload := sample(b, f[1])
			calls.Store(0)
			took := median(runs, func() time.Duration {
				l := startLambda(b, path, dir, time.Minute, env)
				return timed(func() { l.invoke(payload) })
			})
			b.ReportMetric(took.Seconds()*1000, "cold-ms")
			b.ReportMetric(float64(calls.Load())/runs, "SDK-calls")
			b.ReportMetric(float64(info.Size())/1e6, "binary-MB")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkCopyCommand sets amiferry copy beside the AWS CLI, on copies of
// three lengths, so that neither's polling interval is in luck.
func BenchmarkCopyCommand(b *testing.B) {
	amiferry, aws := binary(b, "scripts/amiferry"), filepath.Join(programs.Root(b), ".tools", "awscli", "bin", "aws")
	for _, tool := range []string{"amiferry", "aws"} {
		b.Run(tool, func(b *testing.B) {
			var calls, peak int64
			var worstDelay, cpu time.Duration
			lengths := []time.Duration{31 * time.Second, 37 * time.Second, 43 * time.Second}
			for _, length := range lengths {
				ec2 := ec2sim.New(clock.Real{})
				ec2.CopyTime, ec2.InvisibleFor = length, 0 // the AWS CLI's waiter fails on an id that is not yet visible
				id := ec2.AddImage(ec2sim.Image{Image: image.Image{Ref: image.Ref{Region: "us-east-1"}, Name: "base"}}).ID
				server := httptest.NewServer(ec2)
				env := programs.Env(b, "AWS_DEFAULT_REGION="+home, "AWS_ENDPOINT_URL="+server.URL, "AWS_ACCESS_KEY_ID=a", "AWS_SECRET_ACCESS_KEY=b")
				run := func(program, args string) string {
					cmd := exec.Command(program, strings.Fields(args)...)
					cmd.Env = env
					var out strings.Builder
					cmd.Stdout = &out
					peak = max(peak, programs.RunForPeak(b, cmd))
					cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
					return out.String()
				}
				if tool == "amiferry" {
					run(amiferry, "copy "+id+" --from us-east-1 --to "+home)
				} else {
					run(aws, "ec2 wait image-available --image-ids "+run(aws, "ec2 copy-image --name base --source-region us-east-1 --query ImageId --output text --source-image-id "+id))
				}
				worstDelay = max(worstDelay, time.Since(ec2.Images(home)[0].Created.Add(length)))
				calls += int64(len(ec2.TakeCalls()))
				server.Close()
			}
			b.ReportMetric(float64(calls)/float64(len(lengths)), "calls")
			b.ReportMetric(worstDelay.Seconds(), "worst-delay-s")
			b.ReportMetric(cpu.Seconds()/float64(len(lengths)), "CPU-s")
			b.ReportMetric(float64(peak)/1e6, "peak-MB")
			b.ReportMetric(0, "ns/op")
		})
	}
}
