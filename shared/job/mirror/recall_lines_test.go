package mirror

import (
	"testing"
	"time"

	"github.com/amiferry/amiferry/shared/image"
)

func TestARebuildOfAnotherLineHidesNoRecall(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2026, 9, n, 0, 0, 0, 0, time.UTC) }
	var withdrawn image.Copy
	withdrawn.Name, withdrawn.SourceCreated = "os-server-9.5", day(3)
	for last, want := range map[string]bool{"os-daily-9.0": true, "os-daily-9.3": false, "os-server-9.0": true, "os-server-9.6": false} {
		offered := []image.Image{{Name: "os-daily-9.2", Created: day(1)}, {Name: "os-server-9.4", Created: day(2)}, {Name: last, Created: day(4)}}
		if got := wentBack(offered, withdrawn, func(image.Image) bool { return false }); got != want {
			t.Errorf("followed by %s: recalled is %t, want %t", last, got, want)
		}
	}
}

func TestADeniedReleaseMakesNoLaterOneARebuild(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2026, 9, n, 0, 0, 0, 0, time.UTC) }
	var thinnedOut image.Copy
	thinnedOut.Name, thinnedOut.SourceCreated = "os-9.4.1", day(2)
	offered := []image.Image{{Name: "os-9.6", Created: day(1)}, {Name: "os-9.4.2", Created: day(3)}}
	if wentBack(offered, thinnedOut, func(img image.Image) bool { return img.Name == "os-9.6" }) {
		t.Error("a release that 9.4.2 has followed is recalled")
	}
}
