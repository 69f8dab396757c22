package fleet

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/parameter"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/release"
	"github.com/amiferry/amiferry/shared/job/prune"
)

func (f Fleet) publisher(c config.Cluster) parameter.Publisher {
	return parameter.Publisher{Mirrors: f.Jobs(c).Mirrors}
}

// runAndPublish makes a run on a cluster, and then on its parameters. A part that a command does not
// concern is only read, since the cluster's stages come from both.
func (f Fleet) runAndPublish(ctx context.Context, v Visit, gates cluster.Gates, controls *controlsOf) (cluster.Outcome, error) {
	if len(v.Cluster.Publish) == 0 {
		return f.run(ctx, v, gates, controls)
	}
	commander, commanded := unwired.platformOf(v.Cluster).(cluster.Commander)
	own, paths := v, []string(nil)
	own.Command.Names = nil
	for _, name := range v.Command.Names {
		if parameter.IsNamed(name) || !commanded {
			paths = append(paths, name)
		} else {
			own.Command.Names = append(own.Command.Names, name)
		}
	}
	if refusals := parameter.Unknown(v.Cluster, paths); len(refusals) > 0 {
		return cluster.Outcome{Findings: refusals, Partial: true}, nil
	}
	aside := v.Command.Verb != "" && (!commanded || len(paths) > 0 && len(own.Command.Names) == 0)
	if aside {
		own.Command, own.DryRun = rollout.Command{}, true
	}
	out, err := f.run(ctx, own, gates, controls)
	if err != nil {
		out.Releases = nil
	}
	if aside {
		out.Findings = nil
	}
	// One wrong name stops the whole command. An edit has nothing to do with a parameter.
	stopped := commanded && slices.ContainsFunc(out.Findings, func(f finding.Finding) bool {
		return f.Reason == commander.Objects().NoSuch || f.Reason == finding.NoSuchObject
	})
	if stopped || v.ForEdit {
		read, _ := f.publish(ctx, Visit{Cluster: v.Cluster, DryRun: true}, gates, controls, out)
		out.Releases, out.Workers, out.Doubt = read.Releases, read.Workers, cmp.Or(out.Doubt, read.Doubt)
		return out, err
	}
	published, failure := f.publish(ctx, v, gates, controls, out)
	if failure != nil {
		published.Findings, out.Partial = append(published.Findings, finding.FromError("parameters", failure)), true
	}
	return withParameters(out, published), err
}

func (f Fleet) publish(ctx context.Context, v Visit, gates cluster.Gates, controls *controlsOf, platform cluster.Outcome) (cluster.Outcome, error) {
	req := cluster.Request{Settings: v.Cluster, Connect: f.connect, DryRun: v.DryRun, Hurried: v.Hurried, Gates: gates}
	denied, _, doubt := f.denied(ctx, v.Cluster, true) // the platform's run has said what is wrong with the list
	req.Settings.Deny, req.DenyInDoubt = denied, doubt != nil
	return controls.steer(ctx, req, v.Command, func(req cluster.Request) (cluster.Outcome, error) {
		return f.publisher(v.Cluster).Command(ctx, req, v.Command, platform)
	})
}

func withParameters(out, published cluster.Outcome) cluster.Outcome {
	out.Findings, out.Images = append(out.Findings, published.Findings...), append(out.Images, published.Images...)
	out.Releases, out.Workers = published.Releases, published.Workers
	out.Unchecked, out.Doubt = append(out.Unchecked, published.Unchecked...), cmp.Or(out.Doubt, published.Doubt)
	if out.Broken != nil {
		maps.Copy(out.Broken, published.Broken)
	}
	if out.Applied != nil {
		maps.Copy(out.Applied, published.Applied)
	}
	if out.Writes == nil {
		out.Writes = published.Writes
	} else {
		maps.Copy(out.Writes, published.Writes)
	}
	return out
}

// parameterUsages needs no way into the clusters, so it serves every network.
func (in clustersIn) parameterUsages(ctx context.Context) (usages []prune.Usage) {
	for _, c := range in.clusters {
		if c.Account != in.account || len(c.Publish) == 0 {
			continue
		}
		var doubt error
		c.Deny, doubt = in.allDenied(ctx, c)
		u := in.publisher(c).Usage(ctx, c)
		u.Err = cmp.Or(u.Err, doubt)
		usages = append(usages, u)
	}
	return usages
}

// publishing is the vocabulary of a cluster that has parameters. platform is nil if it has nothing else that takes commands.
type publishing struct {
	platform Vocabulary
	mirrors  map[string]string
}

func (p publishing) Objects() rollout.Objects {
	if p.platform == nil {
		return parameter.Objects
	}
	return p.platform.Objects()
}

func (p publishing) ParseTarget(s string) (string, error) {
	if p.platform == nil || image.IsID(s) || p.mirrors[release.ParseName(s).Line] != "" {
		return s, nil
	}
	return p.platform.ParseTarget(s)
}
