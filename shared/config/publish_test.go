package config_test

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/config"
)

func TestPublishAndSourceTags(t *testing.T) {
	const head = `region: eu-west-1
mirrors: [{name: cis, source: {owner: self, name: "cis-*", region: us-east-1}, regions: [eu-west-1, us-east-1], accounts: ["111122223333", "222233334444"], publish: /cis}]
`
	two := func(a, b string) string {
		return "clusters: [{name: a, kind: kops, " + a + "}, {name: b, kind: kops, " + b + "}]"
	}
	const own, member = "publish: {cis: /a}", `account: "222233334444", `
	// The value is the key that is refused, if any.
	for text, want := range map[string]string{
		two(own+", kubeconfigSecret: a", "publish: {cis: /b/}, after: [a], bake: 1h, soak: 1h, alarms: [x]"): "",
		two(own, own+", region: us-east-1"):                     "",
		two(own, member+own) + "\nhub: \"111122223333\"":        "",
		two(own, member+own):                                    "clusters[1].publish.cis",
		two(own, "publish: {cis: /a/}"):                         "clusters[1].publish.cis",
		two(own, "publish: {cis: /cis}"):                        "clusters[1].publish.cis",
		two(own, "publish: {cis: /aws/b}"):                      "clusters[1].publish.cis",
		two(own, "publish: {cis: b}"):                           "clusters[1].publish.cis",
		two(own, "publish: {cid: /b}"):                          "clusters[1].publish.cid",
		two(own, "publish: {cis: /b}, region: us-west-2"):       "clusters[1].publish.cis",
		two(own, `publish: {cis: /b}, account: "333344445555"`): "clusters[1].publish.cis",
		two(own, "publish: {cis: /b}, after: [a]"):              "clusters[1].after",
		two(own, "publish: {cis: /b}, canary: true"):            "clusters[1].canary",
		"copies: {sourceTags: [commit]}":                        "",
		`copies: {sourceTags: ["a*"]}`:                          "copies.sourceTags",
		"copies: {sourceTags: [Name]}":                          "copies.sourceTags",
		`copies: {sourceTags: ["amiferry:key"]}`:                "copies.sourceTags",
		"copies: {sourceTags: [a], tags: {a: b}}":               "copies.sourceTags",
	} {
		if _, err := config.Parse("amiferry.yaml", []byte(head+text)); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s\nwant %q, got %v", text, want, err)
		}
	}
}
