package upgrade

// Fleet is today's stack, deployed over a Midway. Its Connect covers every cluster.
type Fleet interface {
	Stack
	// RunControllers lets those of each cluster act once. Every node that is starting becomes Ready.
	RunControllers()
	// BreakProd adds the set late, which names an image of another region.
	BreakProd()
	// Recommend has AWS release an image for EKS.
	Recommend(alias string)
}

// FinishRollouts takes a fleet from a Midway to rest. Until connect, it has the release's RBAC.
func FinishRollouts(f Fleet) []Step {
	// The order of the clusters within a sweep is open.
	after := func(events ...func()) func() {
		return func() {
			for _, event := range events {
				event()
			}
			f.Sweep()
			f.Sweep()
		}
	}
	// Any message about a cluster also lists its open alerts.
	const (
		lab     = "lab: message: attention ImageFailed image/eu-west-1, "
		shop    = "shop: message: attention PatchUndone ec2nodeclass/held, "
		connect = "warning NodesUnreadable nodes"
	)
	return []Step{
		{"the first sweeps", after(), []string{
			// Each set's marks are bound to its UID.
			"dev: PATCH machinesets/dev", "lab: PATCH machinesets/lab", "staging: PATCH machinesets/staging", "prod: PATCH machinesets/prod",
			"dev: message: " + connect, lab + connect, "staging: message: attention ClusterForbidden canary, " + connect, "prod: message: " + connect,
			// held is no longer offered the release that edge was rolled back from.
			shop + "ok Cleared ec2nodeclass/held, waiting AwaitingKarpenter ec2nodeclass/batch, " + connect,
		}},
		{"a set breaks", after(f.BreakProd), []string{"prod: PATCH machinesets/late", "prod: message: changed ImageMissing machineset/late, " + connect}},
		{"the member's copy ends", after(f.FinishCopies), []string{
			"message: changed CopyReady copy/eu-west-1", "PutParameter", "message: changed Published parameter/eu-west-1/images/base/x86_64",
		}},
		{"the nodes join", after(f.RunControllers), []string{"shop: PATCH ec2nodeclasses/batch", shop + "changed NodeJoined ec2nodeclass/batch, " + connect}},
		{"AWS releases again", after(func() { f.Recommend("al2023@v20260904") }), nil},
		{"connect", after(f.Connect), []string{
			"dev: PATCH machinesets/dev", "dev: message: ok Cleared nodes", // the verdict
			lab + "ok Cleared nodes",
			// The release's own canary counts.
			"staging: PATCH machinesets/staging", "staging: DELETE machines/amiferry-canary", "staging: message: changed NewRelease machineset/staging, ok Cleared canary, ok Cleared nodes",
			// The attempt is recorded before and after.
			"prod: PATCH machinesets/late", "prod: POST machines", "prod: PATCH machinesets/late", "prod: message: ok Cleared nodes",
			"shop: POST ec2nodeclasses", shop + "ok Cleared nodes",
		}},
		{"prod's canary joins, and the class of shop's is ready", after(f.RunControllers), []string{
			"prod: PATCH machinesets/prod", "prod: PATCH machinesets/late", "prod: DELETE machines/amiferry-canary",
			"prod: message: changed NewRelease machineset/late, changed NewRelease machineset/prod",
			"shop: POST nodeclaims",
		}},
		{"shop's canary joins", after(f.RunControllers), []string{
			"shop: PATCH ec2nodeclasses/batch", "shop: PATCH ec2nodeclasses/web", "shop: DELETE nodeclaims/amiferry-canary", "shop: DELETE ec2nodeclasses/amiferry-canary",
			shop + "changed NewRelease ec2nodeclass/batch, changed NewRelease ec2nodeclass/web, waiting AwaitingKarpenter ec2nodeclass/batch, waiting AwaitingKarpenter ec2nodeclass/web",
		}},
		{"the nodes drift", after(f.RunControllers, f.RunControllers), []string{
			"shop: PATCH ec2nodeclasses/batch", "shop: PATCH ec2nodeclasses/web", shop + "changed NodeJoined ec2nodeclass/batch, changed NodeJoined ec2nodeclass/web",
		}},
		{"at rest", after(f.RunControllers), nil},
	}
}
