package config_test

import (
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/config"
)

func TestLogRetentionIsOneThatCloudWatchOffers(t *testing.T) {
	cfg, err := config.Parse("amiferry.yaml", []byte("notify: {logRetentionDays: 90}"))
	if err != nil {
		t.Fatal(err)
	}
	text, _ := cfg.YAML()
	if again, err := config.Parse("again", text); err != nil || again.Notify.LogRetentionDays != 90 {
		t.Errorf("read back %d, %v", again.Notify.LogRetentionDays, err)
	}
	for _, days := range []string{"0", "-1", "45", "90d"} {
		_, err := config.Parse("amiferry.yaml", []byte("notify: {logRetentionDays: "+days+"}"))
		if err == nil || !strings.Contains(err.Error(), "notify.logRetentionDays") || !strings.Contains(err.Error(), "365") {
			t.Errorf("%s: got %v, want the place and the choices", days, err)
		}
	}
}
