package gitops

import (
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Repository is the Git work tree around the folder, where others may build on the folder's files.
type Repository struct {
	// Files is nil if there is none, or the folder is all of it.
	Files fs.FS
	// Folder is the folder's path in it.
	Folder string
}

// users gives, by a file or folder, the folders of the kustomizations that list it.
// One that cannot be read or parsed builds nothing.
func (r Repository) users() map[string][]string {
	users := map[string][]string{}
	_ = fs.WalkDir(r.Files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		for _, listed := range r.listedBy(name, entry) {
			users[listed] = append(users[listed], path.Dir(name))
		}
		return nil
	})
	return users
}

func (r Repository) listedBy(name string, entry fs.DirEntry) []string {
	if !isKustomization(name) || !entry.Type().IsRegular() {
		return nil
	}
	if info, err := entry.Info(); err != nil || info.Size() > maxFileSize {
		return nil
	}
	data, _ := fs.ReadFile(r.Files, name)
	p, err := parse(name, data)
	if err != nil {
		return nil
	}
	k := summarize(name, p).kustomization
	listed := slices.Concat(k.resources, k.components)
	for _, patch := range k.patches {
		listed = append(listed, patch.path)
	}
	return slices.Compact(slices.Sorted(slices.Values(listed)))
}

func (r Repository) isOutside(folder string) bool {
	return !strings.HasPrefix(folder+"/", r.Folder+"/")
}

// checkRepository refuses a file that reaches several kustomizations, of which one is outside the folder.
// A single line of them is taken for the cluster's own.
func (p *planner) checkRepository(at site) error {
	r := p.cluster.Repository
	if r.Files == nil {
		return nil
	}
	if p.users == nil {
		p.users = r.users()
	}
	start := path.Join(r.Folder, at.file.path)
	if isKustomization(start) {
		start = path.Dir(start)
	}
	var ends []string
	for queue, seen := []string{start}, map[string]bool{}; len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !seen[name] {
			seen[name], queue = true, append(queue, p.users[name]...)
			if len(p.users[name]) == 0 {
				ends = append(ends, name)
			}
		}
	}
	if len(ends) < 2 || !slices.ContainsFunc(ends, r.isOutside) {
		return nil
	}
	slices.Sort(ends)
	return ambiguous("%s serves several kustomizations of the repository, which may be other clusters': %s", at, p.every(ends))
}
