package main

import (
	"testing"

	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

func TestCheckComparesEachDeviceWithItsSnapshot(t *testing.T) {
	for name, tc := range map[string]struct {
		devices, reasons, phrase string
		private                  bool
	}{
		"the root by no name":                    {devices: "{ebs: {volumeSize: 1}}", reasons: "RootVolumeTooSmall", phrase: "at least 2 GiB"},
		"the root by its name":                   {devices: "{deviceName: /dev/xvda, ebs: {volumeSize: 1}}", reasons: "RootVolumeTooSmall", phrase: "c.yaml:12: "},
		"a data volume":                          {devices: "{deviceName: /dev/xvdb, ebs: {volumeSize: 4}}", reasons: "DataVolumeTooSmall", phrase: "/dev/xvdb to at least 5 GiB"},
		"between the snapshot's and the mapping": {devices: "{deviceName: /dev/xvdb, ebs: {volumeSize: 5}}", reasons: "ImageFits"},
		"a snapshot that cannot be read":         {devices: "{deviceName: /dev/xvdb, ebs: {volumeSize: 5}}", private: true, reasons: "DataVolumeTooSmall", phrase: "taken from the image's mapping"},
		"a device with no snapshot":              {devices: "{deviceName: /dev/sdf, ebs: {volumeSize: 1}}", reasons: "ImageFits"},
		"no size":                                {devices: "{deviceName: /dev/xvdb, ebs: {encrypted: true}}", reasons: "ImageFits"},
	} {
		t.Run(name, func(t *testing.T) {
			a, ec2 := kopsApp(t)
			img := ec2.AddImage(ec2sim.Image{Public: true, PrivateSnapshot: tc.private, Image: image.Image{
				Ref: image.Ref{Region: "eu-west-1"}, Owner: "444455556666",
				Boot: image.Boot{ENA: true, RootGiB: 2, DataVolumes: []image.Volume{{Device: "/dev/xvdb", GiB: 20}}},
			}})
			ec2.EditSnapshot(img.DataVolumes[0].Snapshot, func(s *ec2sim.Snapshot) { s.GiB = 5 })
			set := kopsMachineSet("ami: {id: "+img.ID+"}", "instanceType: c5.large", "placement: {region: eu-west-1}", "blockDevices: ["+tc.devices+"]")
			findings, err := kopsCheck(t, a, set, "")
			kopsWant(t, findings, err, tc.reasons, tc.phrase)
		})
	}
}
