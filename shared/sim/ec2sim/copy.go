package ec2sim

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/image"
)

const maxTags = 50

type tokenUse struct{ parameters, imageID string }

type copyResponse struct {
	ID string `xml:"imageId"`
}

func (s *Sim) copyImage(r request) (any, error) {
	token := r.Account + " " + r.Region + " " + r.Get("ClientToken")
	if used, ok := s.tokens[token]; ok && r.Has("ClientToken") {
		if used.parameters != r.Encode() {
			return nil, refuse("IdempotentParameterMismatch", "Arguments on this idempotent request are inconsistent with arguments used in previous request(s).")
		}
		return copyResponse{used.imageID}, nil // even if that image is long dead
	}
	source := s.images[image.Ref{Region: r.Get("SourceRegion"), ID: r.Get("SourceImageId")}]
	if err := s.mayCopy(r, source); err != nil {
		return nil, err
	}
	tags := map[string]map[string]string{}
	for _, spec := range r.members("TagSpecification") {
		kind := r.Get(spec + ".ResourceType")
		if tags[kind] = r.tags(spec + ".Tag"); len(tags[kind]) > maxTags {
			return nil, tooManyTags()
		}
		if err := s.checkTagPolicy(tags[kind]); err != nil {
			return nil, err
		}
	}

	now := s.clock.Now()
	minutes, _ := strconv.Atoi(r.Get("SnapshotCopyCompletionDurationMinutes"))
	img := &Image{
		Image: image.Image{
			Ref: image.Ref{Region: r.Region, ID: s.newID("ami")}, Name: r.Get("Name"), Owner: r.Account, State: image.Pending,
			Created: now, Tags: tags["image"], CopiedFrom: source.ID, CopiedFromRegion: source.Region, Boot: source.Boot,
		},
		Encrypted: source.Encrypted || r.Get("Encrypted") == "true", KMSKey: r.Get("KmsKeyId"), CompleteWithin: time.Duration(minutes) * time.Minute,
		visibleAt: now.Add(s.InvisibleFor), listedAt: now.Add(s.UnlistedFor), readyAt: now.Add(s.CopyTime),
	}
	if key, byDefault := s.DefaultKeys[r.Region]; byDefault {
		img.Encrypted, img.KMSKey = true, cmp.Or(img.KMSKey, key)
	}
	if len(s.lateFails) > 0 {
		img.failure, s.lateFails = s.lateFails[0], s.lateFails[1:]
	}
	if source.Owner != r.Account && source.KMSKey != "" && !slices.Contains(s.KeyUsers[source.KMSKey], r.Account) {
		img.failure = "AMI snapshot copy failed with error: Given key ID is not accessible"
	}
	s.register(img, tags["snapshot"])
	s.copied = append(s.copied, img)
	s.tokens[token] = tokenUse{parameters: r.Encode(), imageID: img.ID}
	return copyResponse{img.ID}, nil
}

func (s *Sim) mayCopy(r request, source *Image) error {
	pending := 0
	for _, img := range s.images {
		if img.Region == r.Region && img.State == image.Pending {
			pending++
		}
	}
	minutes, _ := strconv.Atoi(r.Get("SnapshotCopyCompletionDurationMinutes"))
	switch {
	case len(r.Get("ClientToken")) > 64, len(r.Get("Name")) < 3, minutes%15 != 0, minutes > 2880:
		return refuse("InvalidParameterValue", "A parameter is out of range.")
	case r.Has("KmsKeyId") && r.Get("Encrypted") != "true":
		return refuse("InvalidParameterDependency", "The parameter [KmsKeyId] requires the parameter Encrypted to be set.")
	case image.Partition(r.Get("SourceRegion")) != image.Partition(r.Region):
		return refuse("InvalidParameterValue", "Invalid region: %s", r.Get("SourceRegion"))
	case !s.visible(source, r.Account):
		return notFound(r.Get("SourceImageId"))
	case source.State != image.Available:
		return refuse("InvalidAMIID.Unavailable", "The image id '%s' is not available", source.ID)
	case source.Owner != r.Account && source.Marketplace:
		return refuse("InvalidRequest", "Images from AWS Marketplace cannot be copied to another AWS account")
	case source.Owner != r.Account && !s.mayReadStorage(source, r.Account):
		return refuse("InvalidRequest", "You do not have permission to access the storage of this ami")
	case pending >= s.MaxPending:
		return refuse("ResourceLimitExceeded", "Too many snapshot copies in progress. The limit is %d for this destination region.", s.MaxPending)
	}
	return nil
}

// mayReadStorage is what copying takes beyond seeing the image.
func (s *Sim) mayReadStorage(source *Image, account string) bool {
	return source.Public && !source.PrivateSnapshot ||
		!slices.ContainsFunc(source.Snapshots, func(id string) bool { return !slices.Contains(s.snapshots[id].SharedWith, account) })
}

func (s *Sim) settle() {
	var due []*Image
	now := s.clock.Now()
	for _, img := range s.copied {
		if img.State == image.Pending && !img.readyAt.IsZero() && !now.Before(img.readyAt) {
			due = append(due, img)
		}
	}
	slices.SortFunc(due, func(a, b *Image) int { return cmp.Or(a.readyAt.Compare(b.readyAt), cmp.Compare(a.ID, b.ID)) })
	for _, img := range due {
		img.State = image.Available
		if img.failure != "" {
			img.State, img.StateReason, img.Name = image.Failed, img.failure, ""
		}
		s.changed(img)
	}
}

// tagsOf finds the tags of an image or snapshot that the caller owns.
func (s *Sim) tagsOf(r request, id string) (map[string]string, error) {
	if strings.HasPrefix(id, "i-") {
		i, err := s.instance(r, id)
		if err != nil {
			return nil, err
		}
		return i.Tags, nil
	}
	if !image.IsID(id) {
		snapshot, err := s.ownedSnapshot(r, id)
		if err != nil {
			return nil, err
		}
		return snapshot.Tags, nil
	}
	img, err := s.owned(r, id)
	if err != nil {
		return nil, err
	}
	return img.Tags, nil
}

// Tags returns the tags of an image or snapshot of Account, for policy checks.
func (s *Sim) Tags(region, id string) map[string]string {
	defer s.lock()()
	tags, _ := s.tagsOf(request{Call: Call{Region: region, Account: Account}}, id)
	return cloneTags(tags)
}

func (s *Sim) checkTagPolicy(tags map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		if allowed, governed := s.TagPolicy[key]; governed && !slices.Contains(allowed, tags[key]) {
			return refuse("TagPolicyViolation", "The tag policy does not allow the specified value for the following tag key: '%s'.", key)
		}
		if len(key) > 128 {
			return refuse("InvalidParameterValue", "Tag key exceeds the maximum length of 128 characters")
		}
	}
	return nil
}

func (s *Sim) createTags(r request) (any, error) {
	if err := s.checkTagPolicy(r.tags("Tag")); err != nil {
		return nil, err
	}
	for _, id := range r.list("ResourceId") {
		tags, err := s.tagsOf(r, id)
		if err != nil {
			return nil, err
		}
		merged := cloneTags(tags)
		maps.Copy(merged, r.tags("Tag"))
		if len(merged) > maxTags {
			return nil, tooManyTags()
		}
		maps.Copy(tags, merged)
	}
	return success{true}, nil
}

func (s *Sim) deleteTags(r request) (any, error) {
	for _, id := range r.list("ResourceId") {
		tags, err := s.tagsOf(r, id)
		if err != nil {
			return nil, err
		}
		for key := range r.tags("Tag") {
			delete(tags, key)
		}
	}
	return success{true}, nil
}

func tooManyTags() error {
	return refuse("TagLimitExceeded", "The maximum number of Tags for a resource has been reached.")
}
