package okd

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/input"
	"github.com/amiferry/amiferry/shared/job/bootcheck"
)

type manifestMachine[Provider any] struct {
	ProviderSpec struct {
		Value Provider `json:"value"`
	} `json:"providerSpec"`
}

// decodeProvider finds the provider spec of either kind of set, and the path to it.
func decodeProvider[Provider any](m input.Manifest) (spec Provider, path string, err error) {
	var object struct {
		Spec struct {
			Template struct {
				Spec         manifestMachine[Provider] `json:"spec"`
				ControlPlane struct {
					Spec manifestMachine[Provider] `json:"spec"`
				} `json:"machines_v1beta1_machine_openshift_io"`
			} `json:"template"`
		} `json:"spec"`
	}
	err = m.DecodeKnown(&object)
	if isControlPlane(m) {
		return object.Spec.Template.ControlPlane.Spec.ProviderSpec.Value, "spec.template.machines_v1beta1_machine_openshift_io.spec.providerSpec.value", err
	}
	return object.Spec.Template.Spec.ProviderSpec.Value, "spec.template.spec.providerSpec.value", err
}

func isControlPlane(m input.Manifest) bool { return m.Kind == "ControlPlaneMachineSet" }

// Knows reports whether m is a MachineSet or ControlPlaneMachineSet, and not
// one for another cloud.
func (Platform) Knows(m input.Manifest) bool {
	if m.Group != "machine.openshift.io" || m.Kind != "MachineSet" && !isControlPlane(m) {
		return false
	}
	// A set that cannot be read counts as known, so that Subjects says why.
	provider, _, _ := decodeProvider[struct {
		Kind string `json:"kind"`
	}](m)
	return provider.Kind == "" || provider.Kind == "AWSMachineProviderConfig"
}

// Subjects reads the sets among manifests, and says what is plain from their
// text alone. region serves a set that has no placement.
func (p Platform) Subjects(manifests []input.Manifest, region string) (subjects []bootcheck.Subject, findings []finding.Finding, err error) {
	var errs []error
	for _, m := range manifests {
		if !p.Knows(m) {
			continue
		}
		s, ami, err := readManifest(m, region)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		subjects = append(subjects, s)
		if ami.ID == "" {
			findings = append(findings, finding.Finding{
				Object: s.Object, Reason: finding.ImageIDRequired, State: finding.Attention,
				Message: fmt.Sprintf("%s: It has no ami.id (it names %s), so the admission webhook refuses its Machines.", s.ImagePlace, ami),
				Next:    "Set ami.id, and remove ami.filters and ami.arn.",
			})
		}
	}
	return subjects, findings, errors.Join(errs...)
}

func readManifest(m input.Manifest, region string) (bootcheck.Subject, AMI, error) {
	spec, path, err := decodeProvider[ProviderSpec](m)
	launch := spec.Launch()
	s := bootcheck.Subject{
		Object: MachineSet{Name: m.Name, ControlPlane: isControlPlane(m)}.Object(),
		Image:  bootcheck.Source{ID: spec.AMI.ID}, ImagePlace: m.Place(path + ".ami.id"),
		Zones: launch.Zones, RootGiB: launch.RootGiB, VolumeGiB: launch.VolumeGiB,
		RootPlace: m.Place(path + ".blockDevices"), VolumesPlace: m.Place(path + ".blockDevices"),
	}
	s.AddType(launch.InstanceType, m.Place(path+".instanceType"))
	region = cmp.Or(spec.Placement.Region, image.RegionOfZone(spec.Placement.Zone), region)
	switch {
	case err != nil:
	case len(s.Types) == 0:
		err = m.Errorf(path+".instanceType", "missing; name an instance type, such as m6i.xlarge")
	case region == "":
		err = m.Errorf(path+".placement.region", "missing; set it, or give --region")
	default:
		if s.Region, err = image.ParseRegion(region); err != nil {
			err = m.Errorf(path+".placement.region", "%v", err)
		}
	}
	return s, spec.AMI, err
}
