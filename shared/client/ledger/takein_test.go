package ledger

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestAKeysFileThatCannotBeReadIsTakenInOnceItCan(t *testing.T) {
	for _, ours := range []bool{false, true} {
		dir := t.TempDir()
		path, own := filepath.Join(dir, "ledger-key.json"), fileAt(filepath.Join(dir, "ledger-account.jsonl"))
		const whole = `{"schema":1,"items":[{"kind":"trials","name":"prod","body":"failed","version":1,"lasting":true}]}`
		for _, text := range []string{whole[:20], whole, whole} {
			err := errors.Join(os.WriteFile(path, []byte(text), 0o600), own.takeIn(t.Context(), "111122223333", map[bool]string{true: path}[ours]))
			if damaged := ours && text != whole; errors.Is(err, errDamaged) != damaged || err != nil && !damaged {
				t.Fatalf("%q, ours %t: %v", text, ours, err)
			}
		}
		if got, err := own.Get(t.Context(), "trials", "prod"); string(got.Body) != `"failed"` || got.Version != 2 {
			t.Errorf("the verdict is %s in version %d, with error %v", got.Body, got.Version, err)
		}
	}
}

func TestAReleasesFileIsTakenInWhateverItsFolderIsCalled(t *testing.T) {
	for _, name := range []string{"job [1]", "job ["} {
		dir := filepath.Join(t.TempDir(), name)
		path, own := filepath.Join(dir, "ledger-account.json"), fileAt(filepath.Join(dir, "ledger-account.jsonl"))
		const whole = `{"schema":1,"items":[{"kind":"trials","name":"prod","body":"failed","version":1,"lasting":true}]}`
		if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(path, []byte(whole), 0o600), own.takeIn(t.Context(), "111122223333", path)); err != nil {
			t.Fatal(err)
		}
		if got, err := own.Get(t.Context(), "trials", "prod"); string(got.Body) != `"failed"` {
			t.Errorf("in %q the verdict is %s, with error %v", name, got.Body, err)
		}
	}
}
