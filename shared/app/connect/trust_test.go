package connect

import (
	"crypto/x509"
	"testing"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

func TestAPublicRootIsNotPinned(t *testing.T) {
	for public := range bundle.Roots() {
		root, err := x509.ParseCertificate(public.Certificate)
		if err != nil {
			t.Fatal(err)
		}
		if pinned := privateRoot([][]*x509.Certificate{{root}}); pinned != nil {
			t.Errorf("%s was pinned", root.Subject)
		}
	}
}
