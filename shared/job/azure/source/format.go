package source

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"regexp"

	"github.com/therootcompany/xz"

	"github.com/amiferry/amiferry/shared/client/web"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/azure/vhd"
)

// Packing is a source's compression.
type Packing string

// The packings.
const (
	Plain Packing = "plain"
	Gzip  Packing = "gzip"
	XZ    Packing = "xz"
)

const (
	gzipMagic = "\x1f\x8b\x08"
	xzMagic   = "\xfd7zXZ\x00"

	useArtifact = "Use the release's Azure artifact: a .vhd, .vhd.gz or .vhd.xz."
	unpack      = "Unpack it with xz -d, and stage the .vhd."
	getAgain    = "Get the file again from its publisher."
)

// mistakes are the formats that people reach for in place of a VHD.
var mistakes = []struct{ magic, what, next string }{
	{"QFI\xfb", "a QCOW2 image", vhd.Convert("qcow2")},
	{"vhdxfile", "a VHDX image", vhd.Convert("vhdx")},
	{"KDMV", "a VMDK image", vhd.Convert("vmdk")},
	{"PK\x03\x04", "a zip archive", useArtifact},
	{"BZh", "compressed with bzip2", useArtifact},
	{"\x28\xb5\x2f\xfd", "compressed with zstd", useArtifact},
	{gzipMagic, "compressed twice", useArtifact},
	{xzMagic, "compressed twice", useArtifact},
}

// wideJSON is how a JSON object starts in UTF-16 with no mark. It would pass for a disk with no footer.
var wideJSON = regexp.MustCompile(`^\x00?\{\x00(\s\x00)*"\x00`)

func (s *Source) identify() error {
	// The first read is hashed before the packing is known.
	s.stored.hash = sha256.New()
	stored, head, err := peek(s.stored)
	if err != nil {
		return s.explain(err)
	}
	var unpacked io.Reader
	switch {
	case bytes.HasPrefix(head, []byte(gzipMagic)):
		s.Packing = Gzip
		unpacked, err = newGzipReader(stored)
	case bytes.HasPrefix(head, []byte(xzMagic)):
		s.Packing = XZ
		// The default limit is the dictionary of xz -9, and it bounds memory.
		unpacked, err = xz.NewReader(stored, xz.DefaultDictMax)
	default:
		s.Packing, s.content, s.stored.hash = Plain, stored, nil
		return s.classify(head)
	}
	if err == nil {
		s.content, head, err = peek(unpacked)
	}
	if err != nil {
		return s.explain(err)
	}
	return s.classify(head)
}

func (s *Source) classify(head []byte) error {
	for _, m := range mistakes {
		if bytes.HasPrefix(head, []byte(m.magic)) {
			return finding.Problemf(finding.NotAVHD, m.next, "%s is %s, not a VHD", s.Name, m.what)
		}
	}
	// Boot code can start with any byte, but it does not go on as text.
	text := bytes.TrimSpace(input.Text(head))
	isText := !bytes.ContainsFunc(text, func(r rune) bool { return r < '\t' })
	switch {
	case len(head) == 0:
		return finding.Problemf(finding.NotAVHD, getAgain, "%s is empty", s.Name)
	case wideJSON.Match(text):
		return finding.Problemf(finding.NotAVHD, "Save it as UTF-8.", "%s %w", s.Name, input.ErrZeroBytes)
	case isText && bytes.HasPrefix(text, []byte("<")):
		return finding.Problemf(finding.NotAVHD, "Use the address of the file itself. A proxy or a sign-in page may be in the way.",
			"%s is a web page (HTML or XML), not a VHD", s.Name)
	case isText && bytes.HasPrefix(text, []byte("{")):
		s.JSON = true
		return nil
	}
	return vhd.CheckStart(s.Name, head)
}

// explain names the cause of a failed read.
func (s *Source) explain(err error) error {
	count, cause := s.stored.count.Load(), s.stored.err
	switch {
	case s.stored.ctx.Err() != nil:
		return s.stored.ctx.Err()
	case errors.Is(cause, web.ErrStalled):
		return finding.Transientf(finding.DownloadFailed, "download %s: %w after %d bytes", s.Name, cause, count)
	case cause != nil && IsURL(s.Name): // not wrapped, or readers would take io.ErrUnexpectedEOF for the end
		return finding.Transientf(finding.DownloadTruncated, "the download of %s is truncated: it broke off after %d bytes (%s)", s.Name, count, web.Describe(cause))
	case cause != nil:
		return finding.Problemf(finding.DownloadFailed, "Give the path of a file that can be read.", "%w", cause)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF), errors.Is(err, xz.ErrBuf):
		return finding.Problemf(finding.DownloadTruncated, getAgain, "%s is truncated: its %s data ends early, after %d bytes", s.Name, s.Packing, count)
	case errors.Is(err, xz.ErrOptions), errors.Is(err, xz.ErrUnsupportedCheck):
		return finding.Problemf(finding.CompressionUnsupported, unpack, "%s uses an unsupported xz filter or check, such as the ARM64 or RISC-V filter", s.Name)
	case errors.Is(err, xz.ErrMemlimit):
		return finding.Problemf(finding.DownloadFailed, unpack, "%s needs an xz dictionary of more than 64 MiB", s.Name)
	}
	return finding.Problemf(finding.DownloadCorrupt, getAgain, "%s is corrupt: %w", s.Name, err)
}
