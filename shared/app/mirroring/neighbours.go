package mirroring

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/amiferry/amiferry/shared/client/ledger"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/job/mirror"
)

// Listing is a mirror as it was when its config file last ran.
type Listing struct {
	File   string        `json:"file"`
	Mirror config.Mirror `json:"mirror"`
}

// Neighbours records the mirrors of the config file at an absolute path, and returns those of the other files that still exist.
// With no stack, nothing else tells another file's mirror from one that was removed.
func Neighbours(ctx context.Context, s mirror.Service, path string) []Listing {
	listings := ledger.Table[[]Listing]{Store: s.Ledger, Kind: "mirror-files", Lasting: true}
	own := mirror.Only(s.Organization.Mirrors)
	// If this cannot be read, neither can the record of grants, and no leftover is revoked.
	all := listings.Update(ctx, s.Stack.Name+":"+s.Stack.Region, func(stored *[]Listing) {
		*stored = slices.DeleteFunc(*stored, func(l Listing) bool {
			_, err := os.Stat(l.File)
			return l.File == path || own(l.Mirror.Name) || errors.Is(err, fs.ErrNotExist)
		})
		for _, m := range s.Organization.Mirrors {
			*stored = append(*stored, Listing{File: path, Mirror: m})
		}
	})
	return slices.DeleteFunc(all, func(l Listing) bool { return l.File == path })
}
