package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/app/history"
	"github.com/amiferry/amiferry/shared/app/jobs"
	"github.com/amiferry/amiferry/shared/app/status"
	"github.com/amiferry/amiferry/shared/app/status/page"
	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/client/stack"
	"github.com/amiferry/amiferry/shared/client/stack/env"
	"github.com/amiferry/amiferry/shared/cluster/okd"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/programs"
	"github.com/amiferry/amiferry/shared/sim/rig"
)

// BenchmarkHistory runs the command on this machine's ledger, with 250 changes on each of 400 days.
func BenchmarkHistory(b *testing.B) {
	b.Setenv("XDG_STATE_HOME", filepath.Join(b.TempDir(), "state"))
	r := rig.New(config.Config{})
	settings := r.EC2.Config(ec2sim.Account, rig.Region)
	local := ledger.Local(b.Context(), settings, nil)
	findings := make([]finding.Finding, 250)
	for i := range findings {
		findings[i] = finding.Finding{
			Cluster: fmt.Sprint("team-", i), Object: "machineset/worker", Reason: finding.NewRelease, State: finding.Changed, From: "ami-062f9daa806bcd4f3", To: "ami-007e394c75333be0c",
			Message: "worker named an earlier release. amiferry changed the set to ami-007e394c75333be0c, a copy of release 9.0.20250510-0.",
		}
	}
	for day := range 400 {
		programs.Must(b, history.Add(b.Context(), local, history.Of(r.Clock.Now().AddDate(0, 0, -day).Add(-time.Hour), rig.OnCall, findings)...))
	}
	for _, since := range []string{"1d", "30d", "400d"} {
		b.Run(since, func(b *testing.B) {
			for b.Loop() {
				a := &app{stdout: io.Discard, stderr: io.Discard, clock: r.Clock, loadAWS: func(context.Context) (aws.Config, error) { return settings, nil }}
				if exit := a.run(b.Context(), []string{"history", "--no-stack", "--since", since, "-o", "csv"}); exit != exitDone {
					b.Fatal("exit status ", exit)
				}
			}
		})
	}
}

type rigStack struct{ *rig.Rig }

func (r rigStack) Stack() (stack.Stack, error) { return stack.Stack{Ledger: r.Ledger}, nil }

// BenchmarkStatusPage reads clusters of 10 workers, and writes the page. The time includes the simulators'.
func BenchmarkStatusPage(b *testing.B) {
	for _, clusters := range []int{3, 30, 300} {
		b.Run(fmt.Sprint(clusters), func(b *testing.B) {
			ctx, r := b.Context(), rig.New(config.Config{Region: rig.Region})
			release, err := okdsim.Publish(r.EC2, okdsim.Stream("9.0.20250510-0", rig.Region))
			programs.Must(b, err)
			for i := range clusters {
				name := fmt.Sprint("team-", i)
				c, err := r.Install(ctx, name, okdsim.Options{InfraID: name + "-x7k2p", Stream: release.JSON})
				programs.Must(b, err)
				programs.Must(b, c.AddSet(ctx, okdsim.Set{Name: "worker", AMI: okd.AMI{ID: release.AMIs[image.X86][rig.Region].ID}, Replicas: 10}))
				programs.Must(b, r.Launch(ctx, c))
				r.Config.Clusters = append(r.Config.Clusters, config.Cluster{Name: name, Kind: "okd", Region: rig.Region, KubeconfigSecret: name, Mode: config.Follow})
			}
			reader := status.Reader{Stacks: rigStack{r}, Local: &ledger.Memory{}, Ages: true}
			reader.Wire = func(ledger.Store) (jobs.Organization, fleet.Fleet) { return r.Organization(env.CLI), r.Fleet() }
			for b.Loop() {
				reader.Org, reader.Fleet = reader.Wire(nil)
				s := reader.Read(ctx, r.Config.Clusters, "")
				if len(s.Ages.Images) != clusters {
					b.Fatalf("%d of %d clusters were counted: %v", len(s.Ages.Images), clusters, s.Findings[0])
				}
				programs.Must(b, page.Write(io.Discard, s))
			}
		})
	}
}
