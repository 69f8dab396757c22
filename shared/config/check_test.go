package config

import (
	"strings"
	"testing"
)

func TestFaultsNameThePlaceAndTheFix(t *testing.T) {
	const (
		cluster = "region: eu-west-1\nclusters:\n- name: a\n  kubeconfigSecret: s\n"
		source  = "mirrors:\n- name: m\n  regions: [eu-west-1]\n  source: "
		eks     = "region: eu-west-1\nclusters:\n- name: a\n  kind: karpenter\n"
		mirror  = source + "{stream: 'https://example.com/s.json'}\n"
	)
	for _, tc := range []struct{ text, place, fix string }{
		{"version: 2", "1: version", "upgrade"},
		{"\nregoin: eu-west-1", "2: regoin", `did you mean "region"?`},
		{"x-notes: hello", "1: x-notes", "unknown key"},
		{"trail: true\ntrail: false", "2", `"trail" is already on line 1`},
		{"trail: maybe", "1: trail", "neither true nor false"},
		{"region: eu-west-1a", "1: region", "use its region, eu-west-1"},
		{"region: Ireland", "1: region", "like eu-west-1"},
		{"stackName: my_stack", "1: stackName", "hyphens"},
		{"trail: true\n---\ntrail: true", "3", "join them"},
		{"notify:\n\temails: a", "2", "indent with spaces"},
		{"```yaml\ntrail: true", "1", "not valid YAML"},
		{"trail: true\n# \x1b[0m", "2", "control characters"},
		{"notify: ops@example.com", "1: notify", "key: value"},
		{"notify:\n  emails: a@example.com, b@example.com", "2: notify.emails[0]", "write a list"},
		{"region: eu-west-1\nnotify: {topicArn: 'arn:aws:sns:us-east-1:111122223333:t'}", "2: notify.topicArn", "use one in eu-west-1"},
		{"allowedOwners:\n- 111122223333\n- 99720109477", "3: allowedOwners[1]", "12 digits"},
		{"copies:\n  kmsKeys:\n    eu-west-1: images", "3: copies.kmsKeys.eu-west-1", "alias/NAME"},
		{"copies:\n  kmsKeys: {eu-west-1: 'arn:aws:kms:us-east-1:111122223333:key/k'}", "2: copies.kmsKeys.eu-west-1", "use one in eu-west-1"},
		{"copies:\n  encrypted: no\n  kmsKeys: {eu-west-1: alias/a}", "3: copies.kmsKeys", "remove encrypted: false"},
		{"copies:\n  tags:\n    a: b\n    kubernetes.io/cluster/x: owned", "4: copies.tags.kubernetes.io/cluster/x", "remove the tag"},
		{"copies: {tags: {Name: x}}", "1: copies.tags.Name", "another key"},
		{"copies: {tags: {'amiferry:key': x}}", "1: copies.tags.amiferry:key", "another key"},
		{"copies: {completeWithin: 20m}", "1: copies.completeWithin", "steps of 15m"},
		{"network: {vpcId: vpc-0a}", "1: network.subnetIds", "at least one"},
		{"accounts: [{id: 4444}]", "1: accounts[0].id", "12 digits"},
		{"accounts:\n- id: '444455556666'\n- id: 4444-5555-6666", "3: accounts[1].id", "listed twice"},
		{"accounts:\n- id: '444455556666'\n  kmsKeys: {eu-west-1: images}", "3: accounts[0].kmsKeys.eu-west-1", "alias/NAME"},
		{cluster + "  account:", "5: clusters[0].account", "is blank"},
		{cluster + "  account: prod", "5: clusters[0].account", "12 digits"},
		{cluster + "  network: {vpcId: vpc-0a}", "5: clusters[0].network.subnetIds", "at least one"},
		{cluster + "  eksCluster: a", "5: clusters[0].eksCluster", "kind: karpenter"},
		{mirror + "  accounts: []", "5: mirrors[0].accounts", "nothing would be copied"},
		{mirror + "  accounts: ['444455556666']\n  shareWith: ['777788889999']", "6: mirrors[0].shareWith", "account 444455556666's kmsKeys.eu-west-1"},
		{eks, "3: clusters[0].eksCluster", "or give kubeconfigSecret"},
		{eks + "  eksCluster: a\n  kubeconfigSecret: s", "5: clusters[0].eksCluster", "not both"},
		{eks + "  eksCluster: a\n  mode: repair", "6: clusters[0].mode", "propose or follow"},
		{eks + "  eksCluster: a\n  deny: [latest]", "6: clusters[0].deny[0]", "v20260714"},
		{"deny: [al2032@v20260714]", "1: deny[0]", `"al2023"`},
		{"deny: [bottlerocket@v20260714]", "1: deny[0]", "v1.46.0"},
		{eks + "  eksCluster: a\n- {name: b, kind: karpenter, eksCluster: a}", "6: clusters[1].eksCluster", "a has this name too"},
		{"region: eu-west-1\nclusters:\n- {name: a, kind: kops}\n- {name: b, kubeconfigSecret: s, after: [a]}", "4: clusters[1].after[0]", "take it out"},
		{cluster + "  mode: folow", "5: clusters[0].mode", `did you mean "follow"?`},
		{cluster + "  mode:", "5: clusters[0].mode", "is blank"},
		{cluster + "  mode: ' '", "5: clusters[0].mode", "is blank"},
		{"clusters: {name: a, region: eu-west-1, kubeconfigSecret: s, mode: null}", "1: clusters[0].mode", "is blank"},
		{cluster + "  <<: {mode: ''}", "5: clusters[0].mode", "is blank"},
		{cluster + "  deleteFailedMachines:", "5: clusters[0].deleteFailedMachines", "is blank"},
		{cluster + "  prune: {keep: , olderThan: 1d}", "5: clusters[0].prune.keep", "is blank"},
		{cluster + "  deny:", "5: clusters[0].deny", "is blank"},
		{cluster + "  deny: ''", "5: clusters[0].deny", "is blank"},
		{cluster + "  deny: [~]", "5: clusters[0].deny[0]", ""},
		{mirror + "  deny: ~", "5: mirrors[0].deny", "is blank"},
		{"allowedOwners:", "1: allowedOwners", "is blank"},
		{"allowedOwners: ' '", "1: allowedOwners", "is blank"},
		{"allowedOwners:\n- ", "2: allowedOwners[0]", ""},
		{mirror + "  soak:", "5: mirrors[0].soak", "is blank"},
		{cluster + "  prune: {olderThan: 6M}", "5: clusters[0].prune.olderThan", "months or minutes"},
		{mirror + "  soak: 1 M", "5: mirrors[0].soak", "months or minutes"},
		{cluster + "- {name: b, kubeconfigSecret: s}", "5: clusters[1].kubeconfigSecret", "a has this secret too"},
		{cluster + "  kind: openshift", "5: clusters[0].kind", "okd, kops, eks-anywhere"},
		{cluster + "  kind: eks", "3: clusters[0].eksCluster", "name in EKS"},
		{cluster + "  region: us-gov-west-1", "5: clusters[0].region", "one stack in each"},
		{cluster + "  soak: 72", "5: clusters[0].soak", "72h"},
		{cluster + "  deny: [ami-1]", "5: clusters[0].deny[0]", "hex digits"},
		{cluster + "  prune: {}", "5: clusters[0].prune", "keep: 3"},
		{cluster + "  <<: defaults", "5", "<<: *defaults"},
		{cluster + "- {name: a, kubeconfigSecret: s}", "5: clusters[1].name", "its own name"},
		{"clusters:\n- {name: a, kubeconfigSecret: s}", "2: clusters[0].region", "missing"},
		{"clusters: {name: a, region: eu-west-1, kubeconfigSecret: sha256~hunter2}", "1: clusters[0].kubeconfigSecret", "name or ARN"},
		{source + "{}", "4: mirrors[0].source", "exactly one"},
		{source + "{name: a*, region: us-east-1}", "4: mirrors[0].source.owner", "missing"},
		{source + "\n    name: *ubuntu", "5", "in quotes"},
		{source + "{owner: self, name: \"a\u200b*\", region: us-east-1}", "4: mirrors[0].source.name", "invisible"},
		{source + "{stream: 'http://example.com/?hunter2'}", "4: mirrors[0].source.stream", "https://"},
		{source + "{stream: 'https://me:hunter2@example.com/'}", "4: mirrors[0].source.stream", "remove it"},
		{source + "{ssmParameter: /a/x86_64, region: eu-west-1}\n  publish: /a", "5: mirrors[0].publish", "another path"},
		{mirror + "  publish: /", "5: mirrors[0].publish", "/amiferry/scos"},
		{mirror + "  publish: /a\n" + strings.Replace(mirror, "mirrors:\n- name: m", "- name: n", 1) + "  publish: /a/", "9: mirrors[1].publish", "its own path"},
		{mirror + "  shareWith: 444455556666", "5: mirrors[0].shareWith", "set copies.kmsKeys.eu-west-1 to a key of your own, or set copies.encrypted: false"},
		{mirror + "  shareWith: 444455556666\ncopies: {kmsKeys: {EU-WEST-1: alias/aws/ebs}}", "5: mirrors[0].shareWith", "a key of your own"},
		{mirror + "  azure: {container: 'https://a.example/vhd?sig=hunter2', credentialsSecret: s}", "5: mirrors[0].azure.container", "move that to the secret"},
		{mirror + "  azure: {container: 'https://a.example/vhd', credentialsSecret: 'Name=a;Key=hunter2'}", "5: mirrors[0].azure.credentialsSecret", "name or ARN"},
	} {
		_, err := Parse("f.yaml", []byte(tc.text))
		if err == nil {
			t.Errorf("accepted:\n%s", tc.text)
		} else if got := err.Error(); !strings.HasPrefix(got, "f.yaml:"+tc.place+": ") || !strings.Contains(got, tc.fix) || strings.Contains(got, "\n") || strings.Contains(got, "hunter2") {
			t.Errorf("got %q\nwant one fault at %q with %q, and no credential", got, tc.place, tc.fix)
		}
	}
	for _, wayOut := range []string{"copies: {encrypted: false}", "copies: {kmsKeys: {eu-west-1: alias/mine}}"} {
		mustParse(t, mirror+"  shareWith: 444455556666\n"+wayOut)
	}
}

func TestAnOversizedConfigIsRefused(t *testing.T) {
	if _, err := Parse("f.yaml", []byte(strings.Repeat("#", maxSize+1))); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("got %v, want the limit", err)
	}
}
