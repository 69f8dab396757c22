package source

import (
	"cmp"
	"encoding/hex"
	"errors"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
)

// Hashes are SHA-256 digests in lower-case hex. One that is "" is not known.
type Hashes struct {
	// Stored is of the file as it is served, Content of what it unpacks to.
	Stored, Content string
}

// ParseHash checks and normalizes a digest. It lets "" through.
func ParseHash(s string) (string, error) {
	digest := strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "sha256:")
	if raw, err := hex.DecodeString(digest); s != "" && (err != nil || len(raw) != 32) {
		return "", errors.New("not a SHA-256; write 64 hexadecimal digits")
	}
	return digest, nil
}

// Known reports whether there is a digest to check.
func (h Hashes) Known() bool { return h != Hashes{} }

// Or fills what h lacks from other.
func (h Hashes) Or(other Hashes) Hashes {
	return Hashes{Stored: cmp.Or(h.Stored, other.Stored), Content: cmp.Or(h.Content, other.Content)}
}

// Accepts reports whether got has every digest that h has.
func (h Hashes) Accepts(got Hashes) bool { return h.Or(got) == got }

// Check is Accepts with an error that starts with name.
func (h Hashes) Check(name string, got Hashes) error {
	next := "Check that the hash belongs to this file. If it does, the file is damaged or was replaced."
	if h.Stored == got.Content || h.Content == got.Stored {
		next = "Swap the hashes: sha256 is of the file as it is served, and uncompressed-sha256 of the disk in it."
	}
	switch {
	case h.Accepts(got):
		return nil
	case h.Stored != "" && h.Stored != got.Stored:
		return finding.Problemf(finding.HashMismatch, next, "%s has the sha256 %s, not the expected %s", name, got.Stored, h.Stored)
	}
	return finding.Problemf(finding.HashMismatch, next, "%s has the uncompressed sha256 %s, not the expected %s", name, got.Content, h.Content)
}

// Hashes returns both digests once the source has been read to its end, given
// that of the content. Callers hash the content, on another core than the
// decompressor's.
func (s *Source) Hashes(content string) Hashes {
	if s.Packing == Plain {
		return Hashes{Stored: content, Content: content}
	}
	return Hashes{Stored: hex.EncodeToString(s.stored.hash.Sum(nil)), Content: content}
}
