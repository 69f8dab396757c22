//go:build e2e

package e2e

import (
	"crypto/sha256"
	"debug/buildinfo"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/amiferry/amiferry/shared/sim/programs"
)

func TestTheArchiveStandsAlone(t *testing.T) {
	dist := t.TempDir()
	inRepository := func(name string, args ...string) []byte {
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), name, args...)
		cmd.Dir, cmd.Env, cmd.Stderr = programs.Root(t), append(os.Environ(), "DIST="+dist, "VERSION=v0"), &stderr
		output, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", name, err, &stderr)
		}
		return output
	}
	name := "amiferry_v0_" + runtime.GOOS + "_" + runtime.GOARCH
	inRepository("scripts/dist.sh", runtime.GOOS+"/"+runtime.GOARCH)
	inRepository("tar", "-C", dist, "-xzf", filepath.Join(dist, "release", name+".tar.gz"))
	archive := os.DirFS(filepath.Join(dist, name))

	links, legal := 0, map[[sha256.Size]byte]bool{}
	link := regexp.MustCompile(`\]\(([^):#]+)[#)]`)
	programs.Must(t, fs.WalkDir(archive, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(archive, file)
		if strings.HasPrefix(file, "licenses/") {
			legal[sha256.Sum256(text)] = true
		} else if path.Ext(file) == ".md" {
			for _, m := range link.FindAllSubmatch(text, -1) {
				links++
				if _, err := fs.Stat(archive, path.Join(path.Dir(file), string(m[1]))); err != nil {
					t.Errorf("%s links to %s, which the archive lacks", file, m[1])
				}
			}
		}
		return err
	}))
	if links == 0 {
		t.Error("the manual has no links")
	}

	// The binary's own list of modules is a check on the tool's.
	info, err := buildinfo.ReadFile(filepath.Join(dist, name, "amiferry"))
	programs.Must(t, err)
	roots := map[string]string{"Go": strings.TrimSpace(string(inRepository("go", "env", "GOROOT")))}
	for _, dep := range info.Deps {
		var module struct{ Dir string }
		programs.Must(t, json.Unmarshal(inRepository("go", "list", "-m", "-json", dep.Path), &module))
		roots[dep.Path] = module.Dir
	}
	for module, root := range roots {
		files, _ := filepath.Glob(filepath.Join(root, "L[Ii][Cc]*"))
		if len(files) == 0 {
			t.Errorf("%s has no licence", module)
		}
		notices, _ := filepath.Glob(filepath.Join(root, "NOTICE*"))
		for _, file := range append(files, notices...) {
			if text, err := os.ReadFile(file); err != nil || !legal[sha256.Sum256(text)] {
				t.Errorf("the archive lacks %s of %s (error %v)", filepath.Base(file), module, err)
			}
		}
	}
	t.Logf("%d modules and %d links", len(info.Deps), links)
}

// go install refuses a module that has either directive.
func TestTheCLICanBeInstalledByItsPath(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(programs.Root(t), "go.mod"))
	programs.Must(t, err)
	if directive := regexp.MustCompile(`(?m)^(replace|exclude)\b.*`).Find(text); directive != nil {
		t.Errorf("go.mod has %s", directive)
	}
}
