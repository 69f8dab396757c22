package mirroring

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Neighbours are the other config files that use a stack's name while there is no such stack.
// Nothing else then tells another file's mirror from one that was removed. It is zero if there is a stack.
type Neighbours struct {
	Mirrors []config.Mirror
	// FileOf is by a mirror's name.
	FileOf map[string]string
	// Err says that there may be others.
	Err error

	noStack bool
}

// FindNeighbours reads the files that have run with this ledger, other than the one at an absolute path.
// Unless dryRun is set, it records that one.
func FindNeighbours(ctx context.Context, s mirror.Service, path string, dryRun bool) Neighbours {
	table, key := ledger.Table[map[string][]config.Mirror]{Store: s.Ledger, Kind: "config-files", Lasting: true}, s.Stack.Name+":"+s.Stack.Region
	files, err := table.Read(ctx, key)
	n := Neighbours{FileOf: map[string]string{}, Err: err, noStack: true}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		info, err := os.Stat(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		// One that cannot be read just now counts as it was when it last ran. So does
		// a pipe or a device, such as /dev/stdin, which now gives something else or never ends.
		if err == nil && info.Mode().IsRegular() && !strings.HasPrefix(file, "/dev/") {
			if cfg, err := config.Load(file); err == nil && cfg.StackName == s.Stack.Name {
				files[file] = cfg.Mirrors
			}
		}
		for _, m := range files[file] {
			if file != path && n.FileOf[m.Name] == "" && !mirror.Only(s.Organization.Mirrors)(m.Name) {
				n.Mirrors, n.FileOf[m.Name] = append(n.Mirrors, m), file
			}
		}
	}
	if !dryRun && n.Err == nil { // a damaged record would be replaced by one with no other file
		table.Update(ctx, key, func(stored *map[string][]config.Mirror) {
			if *stored == nil {
				*stored = map[string][]config.Mirror{}
			}
			(*stored)[path] = s.Organization.Mirrors
		})
	}
	return n
}

// unread says that the neighbours are not known, unless some finding has the cause already.
func (n Neighbours) unread(found []finding.Finding) []finding.Finding {
	if n.Err == nil || slices.ContainsFunc(found, func(f finding.Finding) bool { return f.Reason == finding.LedgerUnreadable }) {
		return nil
	}
	f := finding.FromError(mirror.GrantsScope, n.Err)
	f.Message = "The access of mirrors that this config lacks stays, since another file may have them: " + f.Message
	return []finding.Finding{f}
}

// Beside is a service that leaves the neighbours' grants as they are.
func (n Neighbours) Beside(s mirror.Service) mirror.Service {
	s.NoStack = n.noStack
	s.Configured = slices.Concat(s.Configured, config.Config{Mirrors: n.Mirrors}.In(s.Account.Member).Mirrors)
	s.Organization.Mirrors = slices.Concat(s.Organization.Mirrors, n.Mirrors)
	return s
}
