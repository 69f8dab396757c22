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
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Neighbours are the other config files that use a stack's name while there is no such stack.
// Nothing else then tells another file's mirror from one that was removed. It is zero if there is a stack.
type Neighbours struct {
	Mirrors []config.Mirror
	// FileOf is by a mirror's name.
	FileOf map[string]string

	noStack bool
}

// FindNeighbours reads the files that have run with this ledger, other than the one at an absolute path.
// Unless dryRun is set, it records that one.
func FindNeighbours(ctx context.Context, s mirror.Service, path string, dryRun bool) Neighbours {
	// If this cannot be read, neither can the record of grants, and no leftover is revoked.
	table, key := ledger.Table[map[string][]config.Mirror]{Store: s.Ledger, Kind: "config-files", Lasting: true}, s.Stack.Name+":"+s.Stack.Region
	files := table.Get(ctx, key)
	n := Neighbours{FileOf: map[string]string{}, noStack: true}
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
	if !dryRun {
		table.Update(ctx, key, func(stored *map[string][]config.Mirror) {
			if *stored == nil {
				*stored = map[string][]config.Mirror{}
			}
			(*stored)[path] = s.Organization.Mirrors
		})
	}
	return n
}

// Beside is a service that leaves the neighbours' grants as they are.
func (n Neighbours) Beside(s mirror.Service) mirror.Service {
	s.NoStack = n.noStack
	s.Configured = slices.Concat(s.Configured, config.Config{Mirrors: n.Mirrors}.In(s.Account.Member).Mirrors)
	s.Organization.Mirrors = slices.Concat(s.Organization.Mirrors, n.Mirrors)
	return s
}
