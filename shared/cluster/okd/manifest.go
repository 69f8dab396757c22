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

const (
	controlPlanePath   = "spec.template.machines_v1beta1_machine_openshift_io"
	failureDomainsPath = controlPlanePath + ".failureDomains"
)

// manifestSet is what either kind of set launches, and the path to its provider spec.
type manifestSet[Provider any] struct {
	provider Provider
	path     string
	domains  []failureDomain
}

// failureDomain overrides the zone in the provider spec, if it names one.
type failureDomain struct {
	Placement struct {
		Zone string `json:"availabilityZone"`
	} `json:"placement"`
}

func decodeSet[Provider any](m input.Manifest) (manifestSet[Provider], error) {
	var object struct {
		Spec struct {
			Template struct {
				Spec         manifestMachine[Provider] `json:"spec"`
				ControlPlane struct {
					Spec           manifestMachine[Provider] `json:"spec"`
					FailureDomains struct {
						AWS []failureDomain `json:"aws"`
					} `json:"failureDomains"`
				} `json:"machines_v1beta1_machine_openshift_io"`
			} `json:"template"`
		} `json:"spec"`
	}
	err := m.DecodeKnown(&object)
	template := object.Spec.Template
	if cp := template.ControlPlane; isControlPlane(m) {
		return manifestSet[Provider]{cp.Spec.ProviderSpec.Value, controlPlanePath + ".spec.providerSpec.value", cp.FailureDomains.AWS}, err
	}
	return manifestSet[Provider]{provider: template.Spec.ProviderSpec.Value, path: "spec.template.spec.providerSpec.value"}, err
}

func isControlPlane(m input.Manifest) bool { return m.Kind == "ControlPlaneMachineSet" }

// Knows reports whether m is a MachineSet or ControlPlaneMachineSet, and not
// one for another cloud, or one whose wrapper leaves open what it launches.
func (Platform) Knows(m input.Manifest) bool {
	if m.Group != "machine.openshift.io" || m.Kind != "MachineSet" && !isControlPlane(m) {
		return false
	}
	// A set that cannot be read counts as known, so that Subjects says why.
	set, _ := decodeSet[ProviderSpec](m)
	spec, in := set.provider, set.path+"."
	switch {
	case m.Unrendered(in+"ami", in+"instanceType", in+"placement", in+"blockDevices", failureDomainsPath):
		return false
	case m.Wrapper != nil && m.Wrapper.Partial && (spec.InstanceType == "" || len(m.Keys(in+"ami")) == 0):
		return false
	}
	return spec.Kind == "" || spec.Kind == "AWSMachineProviderConfig"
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
				Message: fmt.Sprintf("%s: %s has no ami.id (it names %s), so the admission webhook refuses its Machines.", s.ImagePlace, s.Object, ami),
				Next:    "Set ami.id, and remove ami.filters and ami.arn.",
			})
		}
	}
	return subjects, findings, errors.Join(errs...)
}

func readManifest(m input.Manifest, region string) (bootcheck.Subject, AMI, error) {
	set, err := decodeSet[ProviderSpec](m)
	spec, path := set.provider, set.path
	launch := spec.Launch()
	s := bootcheck.Subject{
		Object: MachineSet{Name: m.Name, ControlPlane: isControlPlane(m)}.Object(),
		Image:  bootcheck.Source{ID: spec.AMI.ID}, ImagePlace: m.Place(path + ".ami.id"),
		RootGiB: launch.RootGiB, VolumeGiB: launch.VolumeGiB,
		RootPlace: m.Place(path + ".blockDevices"), VolumesPlace: m.Place(path + ".blockDevices"),
	}
	s.AddType(launch.InstanceType, m.Place(path+".instanceType"))
	if len(set.domains) == 0 {
		set.domains = []failureDomain{{}}
	}
	stated := spec.Placement.Region
	for _, domain := range set.domains {
		zone := cmp.Or(domain.Placement.Zone, spec.Placement.Zone)
		stated = cmp.Or(stated, image.RegionOfZone(zone))
		if zone == "" {
			s.Unchecked = "Where no availabilityZone is stated, the zone was not checked."
		}
		s.AddZone(zone)
	}
	region = cmp.Or(stated, region)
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
