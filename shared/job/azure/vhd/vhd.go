// Package vhd reads the footer of a Virtual Hard Disk and holds it to Azure's
// rules. Reading and moving the disk is left to others.
package vhd

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

const (
	// FooterSize is the length of the footer that ends every VHD.
	FooterSize = 512
	// MaxSize is the largest disk that the format describes.
	MaxSize = 2040 << 30

	cookie     = "conectix"
	sizeAt     = 48
	typeAt     = 60
	checksumAt = 64
)

// Type says how a disk is laid out in its file.
type Type uint32

// The disk types. Only a fixed disk is its own bytes followed by the footer.
const (
	Fixed        Type = 2
	Dynamic      Type = 3
	Differencing Type = 4
)

var typeNames = map[Type]string{Fixed: "fixed", Dynamic: "dynamic", Differencing: "differencing"}

func (t Type) String() string { return cmp.Or(typeNames[t], fmt.Sprintf("type %d", uint32(t))) }

// Footer is the part of a footer that Azure has rules for.
type Footer struct {
	Type Type
	// Size is the disk's virtual size in bytes.
	Size uint64
}

// Convert is the advice that makes a fixed VHD of an image in one of qemu-img's formats.
func Convert(format string) string { return "Convert it, and stage fixed.vhd:\n" + steps(format) }

// steps go through a raw disk, as force_size keeps a size that is not whole
// MiB. Without -f, qemu-img would take a fixed VHD for raw, footer and all.
func steps(format string) string {
	return "qemu-img convert -f " + format + ` -O raw IMAGE padded.raw
truncate -s %1M padded.raw
qemu-img convert -f raw -O vpc -o subformat=fixed,force_size padded.raw fixed.vhd`
}

const getAgain = "Get the file again from its publisher."

// Parse reads a footer. Errors start with name.
func Parse(name string, data []byte) (Footer, error) {
	if len(data) != FooterSize || !bytes.HasPrefix(data, []byte(cookie)) {
		return Footer{}, finding.Problemf(finding.NotAVHD, "Get the whole file again. If it is a raw disk, convert it, and stage fixed.vhd:\n"+steps("raw"),
			"%s does not end with a VHD footer: it is truncated, or it is not a VHD", name)
	}
	var sum uint32
	for i, b := range data {
		if i < checksumAt || i >= checksumAt+4 {
			sum += uint32(b)
		}
	}
	if stored := binary.BigEndian.Uint32(data[checksumAt:]); stored != ^sum {
		return Footer{}, finding.Problemf(finding.VHDInvalid, getAgain, "%s: the VHD footer's checksum is %08x, but its bytes give %08x", name, stored, ^sum)
	}
	return Footer{Type: Type(binary.BigEndian.Uint32(data[typeAt:])), Size: binary.BigEndian.Uint64(data[sizeAt:])}, nil
}

// Check reports why Azure would refuse a file of length bytes that ends with footer.
func Check(name string, footer []byte, length int64) error {
	f, err := Parse(name, footer)
	switch {
	case err != nil:
		return err
	case f.Type != Fixed:
		return notFixed(name, f.Type)
	case f.Size > MaxSize || int64(f.Size) != length-FooterSize:
		return finding.Problemf(finding.VHDInvalid, getAgain, "%s: the VHD footer describes a disk of %d bytes, but %d bytes come before it", name, f.Size, length-FooterSize)
	case f.Size == 0 || f.Size%input.MiB != 0:
		return finding.Problemf(finding.VHDInvalid, Convert("vpc"),
			"%s: the disk has %d bytes, and Azure takes only a whole number of MiB", name, f.Size)
	}
	return nil
}

// CheckStart refuses a dynamic or differencing disk by the copy of the footer
// that it starts with, which saves reading it to the end.
func CheckStart(name string, head []byte) error {
	if f, err := Parse(name, head[:min(len(head), FooterSize)]); err == nil && f.Type != Fixed {
		return notFixed(name, f.Type)
	}
	return nil
}

func notFixed(name string, t Type) error {
	return finding.Problemf(finding.VHDNotFixed, Convert("vpc"), "%s is a %s VHD, and Azure boots only fixed ones", name, t)
}
