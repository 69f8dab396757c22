package ec2sim

import (
	"maps"
	"net/http"
	"slices"
)

// profile is an instance profile of IAM. It has one role at most.
type profile struct {
	Name  string `xml:"InstanceProfileName"`
	Path  string
	Roles []profileRole `xml:"Roles>member"`
}

type profileRole struct{ RoleName string }

// Profiles lists the names of the instance profiles.
func (s *Sim) Profiles() []string {
	defer s.lock()()
	return slices.Sorted(maps.Keys(s.profiles))
}

func (s *Sim) profile(r request) (*profile, error) {
	name := r.Get("InstanceProfileName")
	if p := s.profiles[name]; p != nil {
		return p, nil
	}
	return nil, &Error{http.StatusNotFound, "NoSuchEntity", "Instance Profile " + name + " cannot be found."}
}

func (s *Sim) createProfile(r request) (any, error) {
	p := &profile{Name: r.Get("InstanceProfileName"), Path: r.Get("Path")}
	if s.profiles[p.Name] != nil {
		return nil, &Error{http.StatusConflict, "EntityAlreadyExists", "Instance Profile " + p.Name + " already exists."}
	}
	s.profiles[p.Name] = p
	return struct {
		Profile *profile `xml:"CreateInstanceProfileResult>InstanceProfile"`
	}{p}, nil
}

func (s *Sim) getProfile(r request) (any, error) {
	p, err := s.profile(r)
	return struct {
		Profile *profile `xml:"GetInstanceProfileResult>InstanceProfile"`
	}{p}, err
}

func (s *Sim) addProfileRole(r request) (any, error) {
	p, err := s.profile(r)
	if err != nil {
		return nil, err
	}
	if len(p.Roles) > 0 {
		return nil, &Error{http.StatusConflict, "LimitExceeded", "Cannot exceed quota for InstanceSessionsPerInstanceProfile: 1"}
	}
	p.Roles = []profileRole{{r.Get("RoleName")}}
	return struct{}{}, nil
}

func (s *Sim) removeProfileRole(r request) (any, error) {
	p, err := s.profile(r)
	if err == nil {
		p.Roles = nil
	}
	return struct{}{}, err
}

func (s *Sim) deleteProfile(r request) (any, error) {
	p, err := s.profile(r)
	if err != nil {
		return nil, err
	}
	if len(p.Roles) > 0 {
		return nil, &Error{http.StatusConflict, "DeleteConflict", "Cannot delete entity, must remove roles from instance profile first."}
	}
	delete(s.profiles, p.Name)
	return struct{}{}, nil
}
