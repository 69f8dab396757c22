package kops

import (
	"fmt"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

// The fields that kops knows, in the mappings that decide what launches.
var (
	objectFields = strings.Fields("apiVersion kind metadata spec")
	groupFields  = strings.Fields(`additionalSecurityGroups additionalUserData autoscale autoscalePriority capacityRebalance
		cloudLabels compressUserData containerd cpuCredits detailedInstanceMonitoring externalLoadBalancers fileAssets
		gcpProvisioningModel guestAccelerators hooks iam image instanceInterruptionBehavior instanceMetadata instanceProtection
		kubelet machineType manager maxInstanceLifetime maxPrice maxSize minSize mixedInstancesPolicy nodeLabels packages role
		rollingUpdate securityGroupOverride spotDurationInMinutes subnets suspendProcesses sysctlParameters taints tenancy
		updatePolicy volumeMounts volumes warmPool zones`)
	groupFieldsOf = map[string][]string{
		v1alpha2: strings.Fields(`associatePublicIp rootVolumeDeleteOnTermination rootVolumeEncryption rootVolumeEncryptionKey
			rootVolumeIops rootVolumeOptimization rootVolumeSize rootVolumeThroughput rootVolumeType`),
		v1alpha3: strings.Fields("associatePublicIP rootVolume"),
	}
	mixedFields = strings.Fields(`instanceRequirements instances onDemandAboveBase onDemandAllocationStrategy onDemandBase
		spotAllocationStrategy spotInstancePools`)
	rootVolumeFields = strings.Fields("encryption encryptionKey iops optimization size throughput type")
	volumeFields     = strings.Fields("deleteOnTermination device encrypted iops key size throughput type")
	subnetFields     = strings.Fields("additionalRoutes cidr egress id ipv6CIDR name publicIP region type zone")
)

func (g instanceGroup) droppedFields(m input.Manifest, object string) []finding.Finding {
	findings := slices.Concat(
		dropped(m, object, "", objectFields),
		dropped(m, object, "spec", slices.Concat(groupFields, groupFieldsOf[m.Version])),
		dropped(m, object, "spec.mixedInstancesPolicy", mixedFields),
	)
	if m.Version == v1alpha3 {
		findings = append(findings, dropped(m, object, "spec.rootVolume", rootVolumeFields)...)
	}
	for i := range g.Spec.Volumes {
		findings = append(findings, dropped(m, object, fmt.Sprintf("spec.volumes[%d]", i), volumeFields)...)
	}
	return findings
}

func (c topology) droppedFields(m input.Manifest) (findings []finding.Finding) {
	const object = "cluster"
	if len(c.subnets) == 0 {
		return []finding.Finding{{
			Object: object, Reason: finding.FieldDropped, State: finding.Warning,
			Message: fmt.Sprintf("%s: The Cluster has no %s, and kops reads a %s Cluster's subnets from nowhere else.", m.Place("spec"), subnetsPath(m), m.Version),
			Next:    "List the subnets under " + subnetsPath(m) + ".",
		}}
	}
	for i := range c.subnets {
		findings = append(findings, dropped(m, object, fmt.Sprintf("%s[%d]", subnetsPath(m), i), subnetFields)...)
	}
	return findings
}

// dropped warns of each key at a path that kops would pass over without a word.
func dropped(m input.Manifest, object, path string, known []string) (findings []finding.Finding) {
	for _, key := range m.Keys(path) {
		if slices.Contains(known, key) {
			continue
		}
		field := strings.TrimPrefix(path+"."+key, ".")
		findings = append(findings, finding.Finding{
			Object: object, Reason: finding.FieldDropped, State: finding.Warning, Next: correction(m, key, known),
			Message: fmt.Sprintf("%s: %s is not a field of %s, so kops drops it in silence. The check went without it too.", m.Place(field), field, m.Version),
		})
	}
	return findings
}

func correction(m input.Manifest, key string, known []string) string {
	switch meant, slip := input.Closest(key, known); {
	case m.Version == v1alpha3 && slices.Contains(groupFieldsOf[v1alpha2], key) && strings.HasPrefix(key, "rootVolume"):
		return "In v1alpha3, write it under spec.rootVolume, such as rootVolume: {size: 128}."
	case m.Version == v1alpha2 && key == "rootVolume":
		return "In v1alpha2, write spec.rootVolumeSize, spec.rootVolumeType and so on."
	case slip:
		return fmt.Sprintf("Correct it: did you mean %q?", meant)
	}
	return "Remove it, or check its indentation. If a newer kops has this field, do nothing."
}
