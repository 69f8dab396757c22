// Package programs starts the real servers that the end-to-end tests run
// against, on loopback. make e2e installs them; a missing one fails the test.
package programs

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

// Root is the repository's top folder.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	Must(t, err)
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "cdk.json")); err == nil {
			return dir
		}
	}
	t.Fatal("not inside the repository")
	return ""
}

// Upstream returns a path in the folder of upstream files beside the
// repository, and whether that folder is there.
func Upstream(t testing.TB, path string) (string, bool) {
	t.Helper()
	dir := filepath.Join(Root(t), "..", "shared", "data")
	_, err := os.Stat(dir)
	return filepath.Join(dir, path), err == nil
}

// Path finds a program that make installed. It never looks on the PATH, where
// another version would hide a missing install.
func Path(t testing.TB, name string) string {
	t.Helper()
	tools := filepath.Join(Root(t), ".tools")
	for _, dir := range []string{cmp.Or(os.Getenv("TOOLS_BIN"), filepath.Join(tools, "env", "bin")), filepath.Join(tools, "npm", "node_modules", ".bin")} {
		if path := filepath.Join(dir, name); exists(path) {
			return path
		}
	}
	t.Fatalf("%s is not installed; run make tools", name)
	return ""
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

var portsTried atomic.Int64

// Address returns a loopback address with a free port that it has not given
// before. The port is below those that the kernel picks: one of these could be
// picked again before its server has started.
func Address(t testing.TB) string {
	t.Helper()
	const lowest, count = 20000, 10000
	for range count {
		port := lowest + (int64(os.Getpid())*100+portsTried.Add(1))%count
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			defer l.Close()
			return l.Addr().String()
		}
	}
	t.Fatalf("no port from %d to %d is free", lowest, lowest+count-1)
	return ""
}

// Port is the port of an address.
func Port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// Start runs a server until the test ends. Its output is shown if the test
// fails. The result names the file that the output goes to.
func Start(t testing.TB, cmd *exec.Cmd) (logPath string) {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "output"))
	Must(t, err)
	cmd.Stdout, cmd.Stderr = log, log
	Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		_ = log.Close()
		if output, err := os.ReadFile(log.Name()); err == nil && t.Failed() {
			t.Logf("end of the output of %s:\n%s", cmd.Path, output[max(0, len(output)-1500):])
		}
	})
	return log.Name()
}

// Eventually retries check until it returns nil.
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(2 * time.Minute)
	for err := check(); err != nil; err = check() {
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// AwaitPort waits until something listens on an address.
func AwaitPort(t testing.TB, address string) {
	t.Helper()
	Eventually(t, address, func() error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Build compiles a main package, given by its path in the repository, with the
// flags of a release but for this machine.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	// A fixed place lets go build skip the link when nothing has changed.
	binary := filepath.Join(Root(t), ".tools", "built", pkg)
	cmd := exec.Command("go", "build", "-tags", "lambda.norpc", "-ldflags", "-s -w", "-o", binary, "./"+pkg)
	cmd.Dir = Root(t)
	if _, measured := t.(*testing.B); measured { // tests go without these two, which compile every package again
		cmd.Args = slices.Insert(cmd.Args, 2, "-trimpath")
		cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("build %s: %v\n%s", pkg, err, output)
	}
	return binary
}

// Controllers finds the program that runs another project's own controllers,
// which make builds from the module of that name in scripts/e2e/controllers.
func Controllers(t testing.TB, name string) string {
	t.Helper()
	binary := filepath.Join(Root(t), ".tools", "controllers", name)
	if !exists(binary) {
		t.Fatalf("the controllers of %s are not built; run make controllers", name)
	}
	return binary
}

// CRDs gives the YAML of the CRDs that come with some Controllers.
func CRDs(t testing.TB, name string) string {
	t.Helper()
	crds, err := exec.Command(Controllers(t, name), "crds").Output()
	Must(t, err)
	return string(crds)
}

// Env is a clean environment, so that no real credential or proxy leaks in.
func Env(t testing.TB, extra ...string) []string {
	t.Helper()
	home := t.TempDir()
	return append([]string{
		"HOME=" + home, "XDG_STATE_HOME=" + home, "AWS_EC2_METADATA_DISABLED=true",
		fmt.Sprintf("PATH=%s%c%s", filepath.Dir(Path(t, "node")), os.PathListSeparator, os.Getenv("PATH")),
	}, extra...)
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
