package config_test

import (
	"strings"
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/config"
)

func gated(keys string) (config.Config, error) {
	return config.Parse("c.yaml", []byte(`region: eu-west-1
clusters:
- {name: staging, kubeconfigSecret: a}
- {name: k, kind: kops}
- {name: prod, kubeconfigSecret: b, `+keys+`}
- {name: last, kubeconfigSecret: c, after: prod}`))
}

func TestWindowOpens(t *testing.T) {
	const office, night = `days: [Monday, tue], from: 9:00, to: "16:00", timeZone: Europe/Berlin`, `days: sat, from: "22:00", to: "02:00"`
	for _, tc := range []struct{ window, now, want string }{
		{office, "2026-09-01T07:00:00Z", "2026-09-01T07:00:00Z"},
		{office, "2026-09-01T06:59:30Z", "2026-09-01T07:00:00Z"},
		{office, "2026-09-01T13:59:59Z", "2026-09-01T13:59:59Z"},
		{office, "2026-09-01T14:00:00Z", "2026-09-07T07:00:00Z"},
		{office, "2026-10-23T12:00:00Z", "2026-10-26T08:00:00Z"}, // summer time ends in between
		{night, "2026-09-06T01:59:00Z", "2026-09-06T01:59:00Z"},  // Saturday's, on Sunday
		{night, "2026-09-05T01:00:00Z", "2026-09-05T22:00:00Z"},
		{night, "2026-09-06T22:30:00Z", "2026-09-12T22:00:00Z"},
		{`from: "00:00", to: "24:00", days: sun`, "2026-09-06T23:59:00Z", "2026-09-06T23:59:00Z"},
		{`from: "02:30", to: "04:00", timeZone: America/New_York`, "2026-03-08T05:00:00Z", "2026-03-08T07:00:00Z"}, // 02:30 does not occur
		{`days: sun, from: "02:00", to: "03:00", timeZone: Europe/Berlin`, "2026-03-23T00:00:00Z", "2026-04-05T00:00:00Z"},
		{`from: "02:00", to: "03:00", timeZone: Europe/Berlin`, "2026-10-25T01:30:00Z", "2026-10-25T01:30:00Z"}, // the second 02:30
	} {
		cfg, err := gated("window: {" + tc.window + "}")
		if err != nil {
			t.Fatal(err)
		}
		now, _ := time.Parse(time.RFC3339, tc.now)
		if got := cfg.Clusters[2].Window.Opens(now).UTC().Format(time.RFC3339); got != tc.want {
			t.Errorf("{%s} at %s opens at %s, want %s", tc.window, tc.now, got, tc.want)
		}
	}
}

func TestGatesThatAreRefused(t *testing.T) {
	for keys, want := range map[string]string{
		`after: stagng`:                                         `did you mean "staging"`,
		`after: k`:                                              "k is a kops cluster",
		`after: prod`:                                           "break the circle",
		`after: [staging, last]`:                                "c.yaml:5: clusters[2].after: this leads back to prod",
		`after: `:                                               "clusters[2].after",
		`window: {from: 9am, to: "16:00"}`:                      `window.from: "9am" is not a time of day`,
		`window: {from: "23:58", to: "00:02"}`:                  "between two sweeps",
		`window: {from: "09:00"}`:                               "window.to",
		`window: {from: "9:00", to: 09:00}`:                     "never or always",
		`window: {from: "09:00", to: "16:00", days: []}`:        "never open",
		`window: {from: "09:00", to: "16:00", days: mon-fri}`:   "is not a day",
		`window: {from: "09:00", to: "16:00", timeZone: Local}`: "IANA",
	} {
		if _, err := gated(keys); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
