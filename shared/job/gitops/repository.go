package gitops

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const fluxGroup, argoGroup = "kustomize.toolkit.fluxcd.io/", "argoproj.io/"

// Repository is the Git work tree around the folder, where others may build on the folder's files.
type Repository struct {
	// Files is nil if there is none.
	Files fs.FS
	// Folder is the folder's path in it.
	Folder string
}

// users gives, by a file or folder, the folders of the kustomizations that list it,
// and the places of the Flux and Argo CD objects that deploy it.
type users struct{ listers, deployers map[string][]string }

// users passes over a file that cannot be read or parsed, since that builds nothing.
func (r Repository) users() *users {
	u := &users{map[string][]string{}, map[string][]string{}}
	_ = fs.WalkDir(r.Files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() && entry.Name() == ".git" {
			return fs.SkipDir
		}
		if p := r.parsed(name, entry); p != nil {
			u.add(name, p)
		}
		return nil
	})
	return u
}

// parsed is nil for a file that can use no other.
func (r Repository) parsed(name string, entry fs.DirEntry) *parsed {
	if !entry.Type().IsRegular() || !isKustomization(name) && !slices.Contains([]string{".yaml", ".yml", ".json"}, path.Ext(name)) {
		return nil
	}
	if info, err := entry.Info(); err != nil || info.Size() > maxFileSize {
		return nil
	}
	data, _ := fs.ReadFile(r.Files, name)
	if !isKustomization(name) && !bytes.Contains(data, []byte(fluxGroup)) && !bytes.Contains(data, []byte(argoGroup)) {
		return nil
	}
	p, _ := parse(name, data)
	return p
}

func (u *users) add(name string, p *parsed) {
	for _, object := range objects(p.docs) {
		for _, folder := range deployedBy(object) {
			folder = path.Join(".", folder)
			u.deployers[folder] = append(u.deployers[folder], Place{name, object.Line}.String())
		}
	}
	if !isKustomization(name) {
		return
	}
	k := summarize(name, p).kustomization
	listed := slices.Concat(k.resources, k.components)
	for _, patch := range k.patches {
		listed = append(listed, patch.path)
	}
	for _, used := range slices.Compact(slices.Sorted(slices.Values(listed))) {
		u.listers[used] = append(u.listers[used], path.Dir(name))
	}
}

// deployedBy lists the folders that an object deploys. An ApplicationSet's come twice, since it makes many Applications.
func deployedBy(object *yaml.Node) (folders []string) {
	ofApplication := func(spec *yaml.Node) {
		for _, source := range slices.Concat(items(get(spec, "source")), items(get(spec, "sources"))) {
			folders = append(folders, scalar(source, "path"))
		}
	}
	group, _ := path.Split(scalar(object, "apiVersion"))
	switch group + scalar(object, "kind") {
	case fluxGroup + "Kustomization":
		return []string{scalar(object, "spec", "path")}
	case argoGroup + "Application":
		ofApplication(get(object, "spec"))
	case argoGroup + "ApplicationSet":
		ofApplication(get(object, "spec", "template", "spec"))
		return slices.Repeat(folders, 2)
	}
	return folders
}

// deploying finds what deploys a file or folder. One that nothing lists goes with the nearest folder that
// is deployed. The root never counts, since that is how an object names all of some other repository.
func (u *users) deploying(name string) []string {
	for dir := name; dir != "."; dir = path.Dir(dir) {
		if len(u.deployers[dir])+len(u.listers[name]) > 0 {
			return u.deployers[dir]
		}
	}
	return nil
}

// ends lists the deployers that a file reaches, and the last kustomization of each line that has none.
func (u *users) ends(start string) (deployers, undeployed []string) {
	for queue, seen := []string{start}, map[string]bool{}; len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !seen[name] {
			own := u.deploying(name)
			seen[name], queue, deployers = true, append(queue, u.listers[name]...), append(deployers, own...)
			if len(u.listers[name])+len(own) == 0 {
				undeployed = append(undeployed, name)
			}
		}
	}
	return deployers, undeployed
}

func (r Repository) isInside(name string) bool {
	return r.Folder == "." || strings.HasPrefix(name+"/", r.Folder+"/")
}

// checkRepository refuses a file that has several users, unless all are kustomizations in the folder, which
// the planner follows itself. A single line of users is taken for the cluster's own, unless it has another's name.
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
	deployers, undeployed := p.users.ends(start)
	ends := slices.Concat(deployers, undeployed)
	if len(deployers) == 0 && !slices.ContainsFunc(undeployed, func(name string) bool { return !r.isInside(name) }) {
		return nil
	}
	if len(ends) > 1 {
		return ambiguous("%s is used more than once in the repository, perhaps by other clusters: %s", at, p.every(slices.Compact(slices.Sorted(slices.Values(ends)))))
	}
	if other := p.clusterIn(ends[0]); other != "" && other != p.cluster.Name && !p.isOwn(start) {
		return ambiguous("%s is used by %s, which has the name of cluster %s", at, ends[0], other)
	}
	return nil
}
