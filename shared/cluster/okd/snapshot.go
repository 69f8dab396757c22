package okd

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/cluster"
	"github.com/amiferry/amiferry/shared/cluster/rollout"
	"github.com/amiferry/amiferry/shared/config"
	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
	"github.com/amiferry/amiferry/shared/image/stream"
	"github.com/amiferry/amiferry/shared/job/copies"
)

// Snapshot is everything that a plan is made from.
type Snapshot struct {
	// Now is by the cluster's clock, which stamps its Machines. Wall is by amiferry's own, for soak and window.
	Now, Wall time.Time
	Settings  config.Cluster
	Scope     rollout.Scope
	// Key is the encryption that copies in this region should have.
	Key string

	Identity
	Version      Version
	Catalog      stream.Catalog
	Sets         []MachineSet
	Machines     []Machine
	ControlPlane *MachineSet
	ClusterAPI   ClusterAPI
	// NodesErr says why no Node could be read.
	NodesErr error
	// Enrolment is read only where the stream lists the cluster's region, or once a set is held or was reverted.
	Enrolment Enrolment

	Account string
	// Local holds the images seen in the cluster's region, and Upstream those
	// seen where the stream's sources are.
	Local, Upstream map[string]image.Image
	// UpstreamErr means that absence from Upstream proves nothing.
	UpstreamErr error
	// Filtered holds what each filter matches, by AMI.String.
	Filtered map[string]FilterMatch
	Types    compat.Types

	// Copies holds the state of the copies that an earlier plan asked for.
	Copies map[image.Ref]copies.Result
	Writes Writes

	// Instances holds those of Machines that failed or have gone. With InstancesErr, absence proves nothing.
	Instances    map[string]cloud.Instance
	InstancesErr error
	Trials       Trials
	// LedgerErr means that Trials may lack a verdict. TrialsStored says that the ledger holds them as they are.
	LedgerErr    error
	TrialsStored bool

	Gates cluster.Gates
	// Earlier is read only if a set may be given an image.
	Earlier []rollout.Report
	// Created holds, by name, what came of each canary that this run tried to create.
	Created map[string]error
}

// Identity is what Infrastructure says of the cluster.
type Identity struct {
	InfraID, Region string
	Paused          bool
}

// FilterMatch is the image that the provider would choose for a filter.
type FilterMatch struct {
	ID  string // "" if nothing matches
	Err error
}

// Version is what ClusterVersion says.
type Version struct {
	// Running is the last release that was fully applied, or that of an
	// unfinished install.
	Running   string
	Upgrading bool
}

// from4 reports whether the cluster runs 4.minor or later.
func (v Version) from4(minor int) bool {
	const major = 4
	var gotMajor, gotMinor int
	_, err := fmt.Sscanf(v.Running, "%d.%d", &gotMajor, &gotMinor)
	return err == nil && (gotMajor > major || gotMajor == major && gotMinor >= minor)
}

// Writes is the ledger's count of patches, by object.
type Writes map[string]Write

// Write counts the patches that gave one set one image.
type Write struct {
	UID    string `json:"uid"`
	Target string `json:"target"`
	// Adopted is the set's annotation at the time. A new value starts the count
	// again.
	Adopted string `json:"adopted,omitempty"`
	Count   int    `json:"count"`
	// Losing is when the patch first lost every conflict of a run.
	Losing time.Time `json:"losing,omitzero"`
}

// of returns the count so far for giving a set an image.
func (w Writes) of(set MachineSet, target string) Write {
	if last := w[set.Object()]; last.UID == set.UID && last.Target == target && last.Adopted == set.Marks.Adopted {
		return last
	}
	return Write{UID: set.UID, Target: target, Adopted: set.Marks.Adopted}
}

func (s Snapshot) nodesForbidden() bool { return finding.Is(s.NodesErr, finding.ClusterForbidden) }

// allSets is a new list of the MachineSets and the control plane's set.
func (s Snapshot) allSets(yield func(MachineSet) bool) {
	for _, set := range s.Sets {
		if !yield(set) {
			return
		}
	}
	if s.ControlPlane != nil {
		yield(*s.ControlPlane)
	}
}

// repairsControlPlane reports whether the ControlPlaneMachineSet may be patched.
func (s Snapshot) repairsControlPlane() bool {
	return s.ControlPlane != nil && s.Settings.ControlPlane && s.controlPlaneEditIsSafe()
}

// Before 4.21 the operator replaces every master whose image differs from the
// template's, and makes an Inactive set afresh, with the masters' image.
func (s Snapshot) controlPlaneEditIsSafe() bool { return s.Version.from4(21) }

// listsRegion reports whether any of the cluster's streams has an image in its region.
func (s Snapshot) listsRegion() bool {
	return slices.ContainsFunc(append(slices.Collect(maps.Values(s.Catalog.Named)), s.Catalog.Default), func(doc stream.Document) bool {
		return doc.AMIs[image.X86][s.Region].ID != "" || doc.AMIs[image.Arm][s.Region].ID != ""
	})
}
