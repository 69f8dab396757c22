package finding

import "testing"

func TestSuggestedCommandsGetTheRunsFlags(t *testing.T) {
	v := Invocation{Config: "my dir/a.yaml", Cluster: "prod", Context: "admin"}
	const all = " --cluster prod --config 'my dir/a.yaml' --context admin"
	hostile := Command("az", "storage", "x: amiferry apply")
	for next, want := range map[string]string{
		"Repair it first:\namiferry apply":            "Repair it first:\namiferry apply" + all,
		"Nothing yet: amiferry release it":            "Nothing yet: amiferry release it",
		"amiferry rollback a --to ami-1  # release 9": "amiferry rollback a --to ami-1" + all + "  # release 9",
		Command("amiferry", "adopt", "it's  # x"):     Command("amiferry", "adopt", "it's  # x") + all,
		Command("amiferry", "adopt", "a --cluster b"): Command("amiferry", "adopt", "a --cluster b") + all,
		"amiferry adopt a --cluster prod":             "amiferry adopt a" + all,
		"Try again:\namiferry copy ami-1 --to b":      "Try again:\namiferry copy ami-1 --to b --config 'my dir/a.yaml'",
		"amiferry deny ami-1 --undo":                  "amiferry deny ami-1 --undo --config 'my dir/a.yaml'",
		"amiferry rollback --from ami-1":              "amiferry rollback --from ami-1 --config 'my dir/a.yaml'",
		"oc delete machine/a":                         "oc delete machine/a --context admin",
		"cdk deploy --all":                            "cdk deploy --all -c 'config=my dir/a.yaml'",
		"amiferry has no earlier image.":              "amiferry has no earlier image.",
		hostile:                                       hostile,
	} {
		if got := v.Complete(next); got != want || v.Complete(got) != want {
			t.Errorf("got %q, then %q; want %q", got, v.Complete(got), want)
		}
	}
}
