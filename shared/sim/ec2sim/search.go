package ec2sim

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/image"
)

// launchLag is how long a launch takes to show in LastLaunchedTime.
const launchLag = 24 * time.Hour

// errTimedOut stands for an answer that does not come in time.
var errTimedOut = &Error{http.StatusGatewayTimeout, "RequestTimeout", "The request took too long."}

func (s *Sim) describeImages(r request) (any, error) {
	sel, err := r.filters("image-id", "name", "architecture", "state", "owner-id", "source-image-id", "ena-support")
	if err != nil {
		return nil, err
	}
	ids := r.list("ImageId")
	for _, id := range ids {
		if img := s.images[image.Ref{Region: r.Region, ID: id}]; id == "" {
			return nil, errNoImageID
		} else if !image.IsID(id) {
			return nil, refuse("InvalidAMIID.Malformed", "Invalid id: %q", id)
		} else if img == nil || s.clock.Now().Before(img.visibleAt) {
			return nil, notFound(id)
		}
	}
	if at := slices.IndexFunc(sel, func(f cloud.Filter) bool { return f.Name == "image-id" }); at >= 0 && len(ids) == 0 {
		ids = sel[at].Values
	}
	searched := s.searched(r, ids)
	if len(ids) == 0 && !r.Has("MaxResults") && len(searched) > s.MaxUnpaged {
		return nil, errTimedOut
	}
	var out struct {
		Images []xmlImage `xml:"imagesSet>item"`
		Next   string     `xml:"nextToken,omitempty"`
	}
	// A page is cut before the filters apply, so it can be empty and still have a token.
	searched, out.Next = page(s, r, searched)
	for _, img := range searched {
		shown := s.shown(img, r.Account)
		shown.Public = img.Public
		if sel.matches(map[string]string{
			"image-id": img.ID, "name": img.Name, "architecture": string(img.Arch), "state": string(img.State),
			"owner-id": img.Owner, "source-image-id": img.CopiedFrom, "ena-support": strconv.FormatBool(img.ENA),
		}, shown.Tags) {
			out.Images = append(out.Images, imageXML(shown))
		}
	}
	return out, nil
}

// searched lists, by id, the images that a request's filters are tried on.
func (s *Sim) searched(r request, ids []string) (list []*Image) {
	among := s.images
	if len(ids) > 0 && !slices.ContainsFunc(ids, func(id string) bool { return !image.IsID(id) }) {
		among = map[image.Ref]*Image{}
		for _, id := range ids {
			ref := image.Ref{Region: r.Region, ID: id}
			among[ref] = s.images[ref]
		}
	}
	owners, now := r.list("Owner"), s.clock.Now()
	for img := range maps.Values(among) {
		if img == nil || img.Region != r.Region {
			continue
		}
		switch own := img.Owner == r.Account; {
		case !s.visible(img, r.Account) && (!img.disabledBy(r.Account) || r.Get("IncludeDisabled") != "true"):
		case len(ids) == 0 && now.Before(img.listedAt):
		case len(owners) > 0 && !slices.Contains(owners, img.Owner) && (!own || !slices.Contains(owners, "self")):
		case !r.Has("ImageId.1") && !own && img.Deprecated(now) && r.Get("IncludeDeprecated") != "true":
		default:
			list = append(list, img)
		}
	}
	slices.SortFunc(list, func(a, b *Image) int { return cmp.Compare(a.ID, b.ID) })
	return list
}

// shown is what an account is told of an image.
func (s *Sim) shown(img *Image, account string) image.Image {
	shown := img.Image
	shown.Encrypted = img.Encrypted
	if img.Owner != account {
		shown.Tags = nil
		return shown
	}
	for _, at := range img.launches {
		if s.clock.Now().Sub(at) >= launchLag {
			shown.LastLaunched = at
		}
	}
	return shown
}
