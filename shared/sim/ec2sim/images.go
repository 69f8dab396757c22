package ec2sim

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/image"
)

// Image is an AMI with what only EC2 and its owner know.
type Image struct {
	image.Image
	Public          bool
	SharedWith      []string
	PrivateSnapshot bool
	Marketplace     bool
	Encrypted       bool
	KMSKey          string
	// CompleteWithin is the duration of a time-based copy.
	CompleteWithin time.Duration

	visibleAt, listedAt, readyAt time.Time
	launches                     []time.Time
	failure                      string
	deregistered                 bool
}

// States of an image that has been put out of use.
const (
	Disabled                 = image.Disabled
	Deregistered image.State = "deregistered"
)

// AddImage registers an image. What is left out gets the values of an available,
// modern x86_64 image of Account, except that ENA is as given.
func (s *Sim) AddImage(img Image) image.Image {
	defer s.lock()()
	if img.ID == "" {
		img.ID = s.newID("ami")
	}
	img.Owner, img.State, img.Arch = cmp.Or(img.Owner, Account), cmp.Or(img.State, image.Available), cmp.Or(img.Arch, image.X86)
	img.Virtualization, img.RootDeviceType = cmp.Or(img.Virtualization, "hvm"), cmp.Or(img.RootDeviceType, "ebs")
	img.RootDeviceName, img.RootGiB = cmp.Or(img.RootDeviceName, "/dev/xvda"), cmp.Or(img.RootGiB, 16)
	img.Created = cmp.Or(img.Created, s.clock.Now())
	s.register(&img, img.Tags)
	if img.State == image.Available {
		s.changed(&img)
	}
	return img.clone().Image
}

func (s *Sim) register(img *Image, snapshotTags map[string]string) {
	img.Tags, img.Snapshots, img.DataVolumes = cloneTags(img.Tags), nil, slices.Clone(img.DataVolumes)
	addSnapshot := func(size int) string {
		id := s.newID("snap")
		s.snapshots[id] = &Snapshot{ID: id, Region: img.Region, Owner: img.Owner, GiB: size, Tags: cloneTags(snapshotTags), of: img}
		img.Snapshots = append(img.Snapshots, id)
		return id
	}
	addSnapshot(img.RootGiB)
	for i, v := range img.DataVolumes {
		img.DataVolumes[i].Snapshot = addSnapshot(v.GiB)
	}
	s.images[img.Ref] = img
}

func cloneTags(tags map[string]string) map[string]string {
	clone := map[string]string{}
	maps.Copy(clone, tags)
	return clone
}

func (img *Image) clone() Image {
	clone := *img
	clone.Image.Encrypted = img.Encrypted
	clone.Tags, clone.SharedWith = cloneTags(img.Tags), slices.Clone(img.SharedWith)
	return clone
}

// EditImage changes an image as its owner might.
func (s *Sim) EditImage(ref image.Ref, edit func(*Image)) {
	defer s.lock()()
	edit(s.images[ref])
}

// Deregister removes an image and leaves its snapshots.
func (s *Sim) Deregister(ref image.Ref) {
	defer s.lock()()
	s.deregister(s.images[ref])
}

// Disable puts an image out of use, and takes its launch permissions away.
func (s *Sim) Disable(ref image.Ref) {
	defer s.lock()()
	img := s.images[ref]
	img.State, img.Public, img.SharedWith = Disabled, false, nil
	s.changed(img)
}

// Enable undoes Disable, but for the permissions.
func (s *Sim) Enable(ref image.Ref) {
	defer s.lock()()
	s.images[ref].State = image.Available
	s.changed(s.images[ref])
}

func (s *Sim) deregister(img *Image) {
	img.deregistered, img.State = true, Deregistered
	s.changed(img)
}

func (s *Sim) changed(img *Image) {
	s.changes = append(s.changes, StateChange{Account: img.Owner, Image: img.Ref, State: img.State})
}

// Images returns a region's images, invisible ones too, from the oldest.
func (s *Sim) Images(region string) (list []Image) {
	defer s.lock()()
	for _, img := range s.images {
		if img.Region == region && !img.deregistered {
			list = append(list, img.clone())
		}
	}
	slices.SortFunc(list, func(a, b Image) int { return image.ByAge(a.Image, b.Image) })
	return list
}

// Copies is those of Images that carry amiferry's tags.
func (s *Sim) Copies(region string) []Image {
	return slices.DeleteFunc(s.Images(region), func(img Image) bool { return img.Tags[image.TagSchema] == "" })
}

// Lookup returns an image as DescribeImages would show it to an account.
func (s *Sim) Lookup(account string, ref image.Ref) (image.Image, bool) {
	defer s.lock()()
	if img := s.images[ref]; s.visible(img, account) {
		return img.clone().Image, true
	}
	return image.Image{}, false
}

func (s *Sim) visible(img *Image, account string) bool {
	if img == nil || img.deregistered || img.State == Disabled || s.clock.Now().Before(img.visibleAt) {
		return false
	}
	providers, restricted := s.AllowedProviders[img.Region]
	allowed := !restricted || slices.Contains(providers, img.Owner)
	return img.Owner == account || allowed && (img.Public || slices.Contains(img.SharedWith, account))
}

func (img *Image) disabledBy(account string) bool {
	return img != nil && img.State == Disabled && img.Owner == account
}

func (s *Sim) getAllowedImages(r request) (any, error) {
	out := struct {
		State     string   `xml:"state"`
		Providers []string `xml:"imageCriterionSet>item>imageProviderSet>item"`
	}{State: "disabled"}
	if providers, restricted := s.AllowedProviders[r.Region]; restricted {
		out.State, out.Providers = "enabled", providers
	}
	return out, nil
}

// owned finds an image that the caller may change.
func (s *Sim) owned(r request, id string) (*Image, error) {
	switch img := s.images[image.Ref{Region: r.Region, ID: id}]; {
	case !s.visible(img, r.Account) && !img.disabledBy(r.Account):
		return nil, notFound(id)
	case img.Owner != r.Account:
		return nil, refuse("AuthFailure", "Not authorized for image:%s", id)
	default:
		return img, nil
	}
}

func notFound(id string) error {
	return refuse("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
}

type xmlImage struct {
	ID             string      `xml:"imageId"`
	Name           string      `xml:"name,omitempty"`
	Owner          string      `xml:"imageOwnerId"`
	Public         bool        `xml:"isPublic"`
	State          image.State `xml:"imageState"`
	StateReason    string      `xml:"stateReason>message,omitempty"`
	Created        string      `xml:"creationDate"`
	Deprecates     string      `xml:"deprecationTime,omitempty"`
	LastLaunched   string      `xml:"lastLaunchedTime,omitempty"`
	Protection     string      `xml:"deregistrationProtection"`
	Source         string      `xml:"sourceImageId,omitempty"`
	SourceRegion   string      `xml:"sourceImageRegion,omitempty"`
	SourceInstance string      `xml:"sourceInstanceId,omitempty"`
	OwnerAlias     string      `xml:"imageOwnerAlias,omitempty"`
	Arch           image.Arch  `xml:"architecture"`
	ENA            bool        `xml:"enaSupport,omitempty"`
	BootMode       string      `xml:"bootMode,omitempty"`
	Virtualization string      `xml:"virtualizationType"`
	RootType       string      `xml:"rootDeviceType"`
	RootName       string      `xml:"rootDeviceName"`
	Devices        []xmlDevice `xml:"blockDeviceMapping>item"`
	Supported      []xmlType   `xml:"instanceTypeSpecification>supportedInstanceTypeSet>item"`
	Unsupported    []xmlType   `xml:"instanceTypeSpecification>unsupportedInstanceTypeSet>item"`
	Tags           []xmlTag    `xml:"tagSet>item"`
}

type xmlDevice struct {
	Name      string `xml:"deviceName"`
	Snapshot  string `xml:"ebs>snapshotId,omitempty"`
	Size      int    `xml:"ebs>volumeSize"`
	Encrypted bool   `xml:"ebs>encrypted"`
}

type xmlType struct {
	Name string `xml:"instanceType"`
}

func imageXML(img image.Image) xmlImage {
	const layout = "2006-01-02T15:04:05.000Z"
	out := xmlImage{
		ID: img.ID, Public: img.Public, Name: img.Name, Owner: img.Owner, State: img.State, StateReason: img.StateReason,
		Created: img.Created.UTC().Format(layout), Protection: "disabled", Source: img.CopiedFrom,
		SourceRegion: img.CopiedFromRegion, SourceInstance: img.BuiltFrom, OwnerAlias: map[bool]string{true: "amazon"}[img.Verified],
		Arch: img.Arch, ENA: img.ENA, BootMode: img.BootMode, Virtualization: img.Virtualization,
		RootType: img.RootDeviceType, RootName: img.RootDeviceName, Tags: xmlTags(img.Tags),
		Devices: []xmlDevice{{Name: img.RootDeviceName, Snapshot: img.Snapshots[0], Size: img.RootGiB, Encrypted: img.Encrypted}},
	}
	for _, v := range img.DataVolumes {
		out.Devices = append(out.Devices, xmlDevice{Name: v.Device, Snapshot: v.Snapshot, Size: v.GiB})
	}
	if !img.Deprecates.IsZero() {
		out.Deprecates = img.Deprecates.UTC().Format(layout)
	}
	if !img.LastLaunched.IsZero() {
		out.LastLaunched = img.LastLaunched.UTC().Format(time.RFC3339)
	}
	if img.Protected {
		out.Protection = "enabled-without-cooldown"
	}
	for _, name := range img.SupportedTypes {
		out.Supported = append(out.Supported, xmlType{name})
	}
	for _, name := range img.UnsupportedTypes {
		out.Unsupported = append(out.Unsupported, xmlType{name})
	}
	return out
}
