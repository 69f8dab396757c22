// Package gitops changes the image of MachineSets and EC2NodeClasses in a folder
// of manifests, and no other byte. Which image each should get is left to the caller.
package gitops

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/amiferry/amiferry/shared/input"
)

// pin may stand in Helm's values under any key, with no marker near it.
var pin = regexp.MustCompile(`(al2023|bottlerocket)@`)

// Tree is what a folder says about images.
type Tree struct {
	files map[string]*file
	// seen holds every plain file and folder, read or not.
	seen map[string]bool
	// opaque lists the files that may set an image in a way that is not understood.
	opaque []opaque
	// links gives, by its name, the target of each symbolic link.
	links map[string]string
}

type opaque struct {
	// what names the file, and why it is not edited.
	what string
	text []byte
}

// Read reads the manifests in a folder. It follows no link, and leaves out .git.
func Read(dir fs.FS) (*Tree, error) {
	t := &Tree{files: map[string]*file{}, seen: map[string]bool{}, links: map[string]string{}}
	return t, fs.WalkDir(dir, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.Type()&fs.ModeSymlink != 0:
			target, err := fs.ReadLink(dir, name)
			t.links[name] = filepath.ToSlash(target)
			return err
		}
		t.seen[name] = true
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name))) || isKustomization(name)
		isTemplate := slices.Contains([]string{".tpl", ".tmpl", ".gotmpl", ".j2", ".jsonnet", ".libsonnet"}, path.Ext(name))
		if !entry.Type().IsRegular() || !isManifest && !isTemplate {
			return nil
		}
		data, err := readFile(dir, name)
		if err == nil {
			t.add(name, data, isTemplate || inChart(dir, name))
		}
		return err
	})
}

func readFile(dir fs.FS, name string) ([]byte, error) {
	f, err := dir.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return input.Read(name, f, input.MaxManifestSize)
}

func inChart(dir fs.FS, name string) bool {
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		if path.Base(folder) != "templates" {
			continue
		}
		if _, err := fs.Lstat(dir, path.Join(path.Dir(folder), "Chart.yaml")); err == nil {
			return true
		}
	}
	return false
}

func (t *Tree) add(name string, data []byte, isTemplate bool) {
	text := input.Text(data)
	if !isKustomization(name) && !marked(text) && !pin.Match(text) {
		return
	}
	f, err := parse(name, data)
	switch {
	case isTemplate, err != nil && bytes.Contains(text, []byte("{{")):
		t.opaque = append(t.opaque, opaque{name + " is a template", text})
	case err != nil:
		t.opaque = append(t.opaque, opaque{err.Error(), text})
	default:
		t.files[name] = f
		t.addWrappers(f)
	}
}

// addWrappers notes the objects that hold a set or a patch inside them, as a policy or a Flux Kustomization may.
func (t *Tree) addWrappers(f *file) {
	for _, object := range objects(f.docs) {
		kind := scalar(object, "kind")
		if isKustomization(f.path) || kindOf(object) != "" || slices.Contains([]string{"", "Machine", "CustomResourceDefinition"}, kind) {
			continue
		}
		var text []byte
		f.walk([]*yaml.Node{object}, 0, func(n *yaml.Node, _ int) bool {
			text = append(text, n.Value+"\n"...)
			return true
		})
		if marked(text) {
			t.opaque = append(t.opaque, opaque{fmt.Sprintf("%s:%d sets an image inside a %s", f.path, object.Line, kind), text})
		}
	}
}

// Write is the new content of one file.
type Write struct {
	Path          string
	Before, After []byte
	Diff          string
}

// Apply replaces the file in one step, unless it has changed since it was read.
func (w Write) Apply(dir *os.Root) (err error) {
	info, err := dir.Lstat(w.Path)
	if err != nil {
		return err
	}
	temporary := path.Join(path.Dir(w.Path), ".amiferry-"+rand.Text())
	f, err := dir.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, dir.Remove(temporary))
		}
	}()
	_, err = f.Write(w.After)
	if err := errors.Join(err, f.Chmod(info.Mode().Perm()), f.Sync(), f.Close()); err != nil {
		return err
	}
	if now, err := readFile(dir.FS(), w.Path); err != nil {
		return err
	} else if !info.Mode().IsRegular() || !bytes.Equal(now, w.Before) {
		return errors.New("it has changed since it was read")
	}
	return dir.Rename(temporary, w.Path)
}
