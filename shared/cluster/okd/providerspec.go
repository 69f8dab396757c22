package okd

import (
	"cmp"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
)

// AMI is a provider spec's reference to an image.
type AMI struct {
	ID      string         `json:"id,omitempty"`
	ARN     string         `json:"arn,omitempty"`
	Filters []cloud.Filter `json:"filters,omitempty"`
}

// String is the id, or else the ARN or filters. Equal references give equal strings.
func (a AMI) String() string {
	var filters []string
	for _, f := range a.Filters {
		filters = append(filters, f.Name+"="+strings.Join(f.Values, ","))
	}
	return cmp.Or(a.ID, strings.Join(filters, " "), a.ARN, "no image")
}

func (a AMI) empty() bool { return a.ID == "" && a.ARN == "" && len(a.Filters) == 0 }

// named is the id that the reference states, by itself or inside an ARN.
func (a AMI) named() string {
	_, inARN, _ := strings.Cut(a.ARN, ":image/")
	if a.ID == "" && len(a.Filters) == 0 {
		return inARN
	}
	return a.ID
}

// ProviderSpec is the part of an AWSMachineProviderConfig that decides what boots.
type ProviderSpec struct {
	Kind         string `json:"kind"`
	AMI          AMI    `json:"ami"`
	InstanceType string `json:"instanceType"`
	Placement    struct {
		Region string `json:"region"`
		Zone   string `json:"availabilityZone"`
	} `json:"placement"`
	BlockDevices []BlockDevice `json:"blockDevices"`
}

// BlockDevice is one of an instance's volumes.
type BlockDevice struct {
	DeviceName string `json:"deviceName"`
	EBS        struct {
		VolumeSize int `json:"volumeSize"`
	} `json:"ebs"`
}

// Launch is how the spec starts an instance.
func (p ProviderSpec) Launch() compat.Launch {
	launch := compat.Launch{InstanceType: p.InstanceType, VolumeGiB: map[string]int{}}
	// Local and Wavelength zones are listed under another location type.
	if zone := p.Placement.Zone; zone != "" && len(zone) == len(image.RegionOfZone(zone))+1 {
		launch.Zones = []string{zone}
	}
	for _, device := range p.BlockDevices {
		if device.DeviceName == "" { // the provider's sign for the root device
			launch.RootGiB = device.EBS.VolumeSize
		} else {
			launch.VolumeGiB[device.DeviceName] = device.EBS.VolumeSize
		}
	}
	return launch
}
