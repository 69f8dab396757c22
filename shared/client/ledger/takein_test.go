package ledger

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAKeysFileThatCannotBeReadIsTakenInOnceItCan(t *testing.T) {
	dir := t.TempDir()
	path, own := filepath.Join(dir, "ledger-key.json"), fileAt(filepath.Join(dir, "ledger-account.json"))
	const whole = `{"schema":1,"items":[{"kind":"trials","name":"prod","body":"failed","version":1,"lasting":true}]}`
	for _, text := range []string{whole[:20], whole} {
		if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), own.takeIn(t.Context(), "111122223333", path)); err != nil {
			t.Fatal(err)
		}
	}
	if got := (Table[string]{Store: own, Kind: "trials"}).Get(t.Context(), "prod"); got != "failed" {
		t.Errorf("the verdict is %q", got)
	}
}
