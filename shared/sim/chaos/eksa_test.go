package chaos

import (
	"strings"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/sim/eksatest"
)

const rackName = "metal"

// rack is the EKS Anywhere cluster. It is nil if there is none.
type rack struct {
	eksatest.Site
	wedged, imageGone bool
}

func (w *world) drawRack() {
	if _, configured := w.config.Cluster(rackName); !configured {
		return
	}
	client, err := kube.New(w.newAPI(rackName).Config())
	w.must(err)
	w.rack = &rack{Site: eksatest.NewSite(w.t, client, eksatest.Manifest)}
	w.editRack()
}

// editRack breaks or mends the cluster and its image server.
func (w *world) editRack() {
	r, path := w.rack, strings.TrimPrefix(eksatest.OldURL, eksatest.ImageHost)
	if r == nil {
		return
	}
	r.wedged, r.imageGone = w.chance(0.3), w.chance(0.3)
	w.tell("the rack is wedged: %t; its image is gone: %t", r.wedged, r.imageGone)
	if r.Settle(); r.wedged {
		r.Refuse(eksatest.NoSpare)
	}
	if w.web.Serve(path, []byte("an image")); r.imageGone {
		w.web.Remove(path)
	}
}

func (w *world) checkRack(standing []finding.Finding) {
	if r := w.rack; r != nil {
		w.checkVerdict(standing, rackName, "broken rack", r.wedged || r.imageGone)
	}
}
