package azure

import (
	"maps"
	"strconv"
	"strings"

	"github.com/amiferry/amiferry/shared/job/azure/source"
)

// The blob metadata that amiferry keeps. It is a stored format: a change that
// an older amiferry would misread needs a new schema.
const (
	schema = "1"

	keySchema     = "amiferry_schema"
	keyState      = "amiferry_state"
	keyVersion    = "amiferry_source_version"
	keyStored     = "amiferry_sha256"
	keyContent    = "amiferry_uncompressed_sha256"
	keyOffset     = "amiferry_offset"
	keyOffsetHash = "amiferry_offset_sha256"
)

type state string

const (
	uploading state = "uploading"
	copying   state = "copying" // server-side
	complete  state = "complete"
)

// marks is the metadata, decoded.
type marks struct {
	// schema is "" on a blob that amiferry did not make.
	schema string
	state  state
	// version is the source's, while copying and once complete.
	version string
	// hashes are the computed ones, once complete.
	hashes source.Hashes
	saved  checkpoint
}

// checkpoint says that the blob's first bytes are uploaded, and what they are.
// Without the hash, a resumed run could verify its own download and keep the pages of a bad one.
type checkpoint struct {
	offset int64
	hash   string
}

func (m marks) encode() map[string]*string {
	metadata := map[string]*string{
		keySchema: new(schema), keyState: new(string(m.state)), keyVersion: &m.version,
		keyStored: &m.hashes.Stored, keyContent: &m.hashes.Content,
	}
	if m.saved.offset > 0 {
		metadata[keyOffset], metadata[keyOffsetHash] = new(strconv.FormatInt(m.saved.offset, 10)), &m.saved.hash
	}
	maps.DeleteFunc(metadata, func(_ string, v *string) bool { return *v == "" })
	return metadata
}

func decodeMarks(metadata map[string]*string) marks {
	// The keys travel as HTTP headers, so their case is not kept.
	lower := map[string]string{}
	for key, v := range metadata {
		lower[strings.ToLower(key)] = value(v)
	}
	m := marks{
		schema: lower[keySchema], state: state(lower[keyState]), version: lower[keyVersion],
		hashes: source.Hashes{Stored: lower[keyStored], Content: lower[keyContent]},
	}
	if offset, err := strconv.ParseInt(lower[keyOffset], 10, 64); err == nil && offset > 0 && offset%maxWrite == 0 {
		m.saved = checkpoint{offset: offset, hash: lower[keyOffsetHash]}
	}
	return m
}
