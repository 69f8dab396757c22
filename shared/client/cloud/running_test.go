package cloud

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestOnlyUnwantedFieldsAreDropped(t *testing.T) {
	page := func(fields string) string {
		return `<?xml version="1.0"?>` + "\n" + `<R xmlns="http://ec2.amazonaws.com/doc/2016-11-15/"><reservationSet><item><ownerId>1</ownerId><groupSet/><instancesSet><item>` +
			fields + `</item></instancesSet></item></reservationSet><nextToken>t</nextToken></R>` + "\n"
	}
	const tags = `<tagSet><item><key>a>b/></key><value>&lt;/tagSet></value></item><item><key>k</key><value/></item></tagSet>`
	kept, err := keepFields(strings.NewReader(page(`<imageId>ami-1</imageId><net><item><imageId>x</imageId><dns /><note>a>b</note></item></net>`+tags+`<type>m5</type>`)), "<imageId>", "<tagSet>")
	if want := page(`<imageId>ami-1</imageId>` + tags); err != nil || kept.String() != want {
		t.Errorf("got %v, %v\nwant %s", kept, err, want)
	}
	if _, err := keepFields(io.MultiReader(strings.NewReader("<R>"), iotest.ErrReader(io.ErrUnexpectedEOF))); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a page that was cut short gave %v", err)
	}
}
