package infra

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	module     = "github.com/amiferry/amiferry"
	configFile = "amiferry.yaml"
)

// prepareAssets gives each function a folder with its binary and the config.
// Commands such as cdk destroy need no binaries, and are spared the build.
func prepareAssets(dir string, names []string, config []byte, prebuilt string, needed bool) error {
	binary := func(name string) string { return filepath.Join(prebuilt, name, "bootstrap") }
	if prebuilt == "" && needed {
		built := filepath.Join(dir, "built")
		if err := build(built, names); err != nil {
			return err
		}
		binary = func(name string) string { return filepath.Join(built, name) }
	}
	for _, name := range names {
		var code []byte
		if needed {
			var err error
			if code, err = os.ReadFile(binary(name)); err != nil {
				return fmt.Errorf("amiferry: %w; run make build, or leave out binaries", err)
			}
		}
		asset := filepath.Join(dir, name)
		err := cmp.Or(os.Mkdir(asset, 0o755),
			writeFile(filepath.Join(asset, "bootstrap"), code, 0o755),
			writeFile(filepath.Join(asset, configFile), config, 0o644))
		if err != nil {
			return err
		}
	}
	return nil
}

// writeFile overrides the umask: Lambda runs as another user than the files' owner.
func writeFile(path string, data []byte, mode os.FileMode) error {
	return cmp.Or(os.WriteFile(path, data, mode), os.Chmod(path, mode))
}

// build compiles in amiferry's own module, wherever the app has it, so that the
// functions get amiferry's go.sum. The flags match make build, and make the
// result repeatable: an unchanged function is not deployed again.
func build(out string, names []string) error {
	list := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module)
	list.Stderr = os.Stderr
	root, err := list.Output()
	if err != nil {
		return fmt.Errorf("amiferry: find the module %s, which needs Go on the PATH: %w", module, err)
	}
	cmd := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-tags", "lambda.norpc", "-ldflags", "-s -w", "-o", out+string(filepath.Separator))
	for _, name := range names {
		cmd.Args = append(cmd.Args, "./functions/"+name)
	}
	cmd.Dir, cmd.Stderr = strings.TrimSpace(string(root)), os.Stderr
	cmd.Env = append(os.Environ(), "GOOS=linux", "GOARCH=arm64", "CGO_ENABLED=0", "GOWORK=off")
	fmt.Fprintln(os.Stderr, "Building amiferry's functions. The first time takes a few minutes.")
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("amiferry: build the functions: %w", err)
	}
	return nil
}
