package event

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/amiferry/amiferry/shared/sim/mutate"
)

const (
	enaRequired = "Enhanced networking with the Elastic Network Adapter (ENA) is required for the 'c5.large' instance type."
	denied      = "You are not authorized to perform this operation. User: x is not authorized to perform: ec2:RunInstances on resource: arn:aws:ec2:eu-west-1::image/ami-0000000a"
	noCapacity  = "We currently do not have sufficient c5.large capacity in the Availability Zone you requested (eu-west-1a)."
)

func event(source, detailType, detail string) string {
	return fmt.Sprintf(`{"source": %q, "detail-type": %q, "region": "eu-west-1", "detail": %s}`, source, detailType, detail)
}

func groupFailure(message string) string {
	return event("aws.autoscaling", TypeGroupLaunchFailed, fmt.Sprintf(`{"AutoScalingGroupName": "nodes", "StatusMessage": %q}`, message))
}

func failedCall(name, code, message, rest string) string {
	return event("aws.ec2", TypeAPICall, fmt.Sprintf(`{"eventName": %q, "errorCode": "Client.%s", "errorMessage": %q, %s}`, name, code, message, rest))
}

func fleet(errorSet string) string {
	return event("aws.ec2", TypeAPICall, `{"eventName": "CreateFleet", "responseElements": {"CreateFleetResponse": {"errorSet": `+errorSet+`}}}`)
}

func fleetError(code, message, overrides string) string {
	return fmt.Sprintf(`{"errorCode": %q, "errorMessage": %q, "launchTemplateAndOverrides":
		{"launchTemplateSpecification": {"launchTemplateId": "lt-1", "version": 3}, "overrides": %s}}`, code, message, overrides)
}

var (
	enaError  = fleetError("InvalidParameterCombination", enaRequired, `{"imageId": "ami-0000000a", "instanceType": "c5.large"}`)
	enaFleet  = LaunchFailed{Call: CallCreateFleet, Attempts: []Attempt{{Template{ID: "lt-1", Version: "3"}, "ami-0000000a", "c5.large"}}}
	nullInput = `"requestParameters": null`
)

var parseCases = []struct {
	name, payload string
	want          Detail // nil for an error
}{
	{"schedule", event("aws.events", TypeSchedule, `{}`), Schedule{}},
	{"prune", event(Source, TypePruneDue, `{}`), PruneDue{}},
	{"image state", event("aws.ec2", TypeImageState, `{"ImageId": "ami-0000000a", "State": "failed"}`), ImageState{"ami-0000000a", "failed"}},
	{"discovery", event(Source, TypeImageDiscovered, `{"mirror": "m", "sourceImageId": "i", "sourceRegion": "r"}`), ImageDiscovered{Mirror: "m", SourceID: "i", SourceRegion: "r"}},
	{"a known type from another source", event("custom", TypeGroupLaunchFailed, `{"AutoScalingGroupName": "nodes", "StatusMessage": "AMI"}`), Unknown{}},
	{"not JSON", `{"source":`, nil},
	{"a detail of the wrong shape", event("aws.autoscaling", TypeGroupLaunchFailed, `[]`), nil},

	{"group: ENA", groupFailure(enaRequired), LaunchFailed{Group: "nodes"}},
	{"group: missing image", groupFailure("The image id '[ami-0000000a]' does not exist."), LaunchFailed{Group: "nodes"}},
	{"group: another account's image", groupFailure("Not authorized for images: [ami-0000000a]"), LaunchFailed{Group: "nodes"}},
	{"group: capacity", groupFailure(noCapacity), LaunchFailed{Group: "nodes"}},
	{"group: quota", groupFailure("You have requested more vCPU capacity than your current vCPU limit of 0 allows."), LaunchFailed{Group: "nodes"}},
	{"group: a denial that quotes the image", groupFailure(denied), LaunchFailed{Group: "nodes"}},

	{
		"run: image, type and volume",
		failedCall(CallRunInstances, "InvalidBlockDeviceMapping", "Volume of size 8GB is smaller than snapshot 'snap-1'", `"requestParameters": {"instanceType": "c5.large",
			"instancesSet": {"items": [{"imageId": "ami-0000000a"}]}, "blockDeviceMapping": {"items": [{"deviceName": "/dev/xvda", "ebs": {"volumeSize": 8}}]}}`),
		LaunchFailed{Call: CallRunInstances, Attempts: []Attempt{{Image: "ami-0000000a", InstanceType: "c5.large"}}, VolumeGiB: map[string]int{"/dev/xvda": 8}},
	},
	{
		"run: a template with no version",
		failedCall(CallRunInstances, "InvalidAMIID.NotFound", "", `"requestParameters": {"blockDeviceMapping": "", "launchTemplate": {"launchTemplateName": "web"}}`),
		LaunchFailed{Call: CallRunInstances, Attempts: []Attempt{{Template: Template{Name: "web", Version: "$Default"}}}},
	},
	{"run: no parameters", failedCall(CallRunInstances, "InvalidAMIID.NotFound", "", nullInput), LaunchFailed{Call: CallRunInstances}},
	{"run: dry run", failedCall(CallRunInstances, "DryRunOperation", "Request would have succeeded, but DryRun flag is set.", nullInput), Unknown{}},
	{"run: denied", failedCall(CallRunInstances, "UnauthorizedOperation", denied, nullInput), Unknown{}},
	{"run: bad credentials", failedCall(CallRunInstances, "AuthFailure", "AWS was not able to validate the provided access credentials", nullInput), Unknown{}},
	{"run: by Auto Scaling", failedCall(CallRunInstances, "InvalidAMIID.NotFound", "", `"userIdentity": {"invokedBy": "autoscaling.amazonaws.com"}`), Unknown{}},
	{"describe: amiferry's own", failedCall(CallDescribeImages, "InvalidAMIID.NotFound", "", `"userAgent": "aws-sdk-go-v2 app/amiferry"`), Unknown{}},
	{"describe: another's", failedCall(CallDescribeImages, "InvalidAMIID.NotFound", "", nullInput), LaunchFailed{Call: CallDescribeImages}},

	{"fleet: one error", fleet(`{"item": ` + enaError + `}`), enaFleet},
	{"fleet: repeats and other errors", fleet(`{"item": [` + fleetError("InsufficientInstanceCapacity", noCapacity, `{"instanceType": "m5.large"}`) + `,` + enaError + `,` + enaError + `]}`), enaFleet},
	{
		"fleet: no overrides", fleet(`{"item": ` + fleetError("InvalidAMIID.NotFound", "", `""`) + `}`),
		LaunchFailed{Call: CallCreateFleet, Attempts: []Attempt{{Template: Template{ID: "lt-1", Version: "3"}}}},
	},
	{
		"fleet: a zone lacks a type, and another started",
		fleet(`{"item": ` + fleetError("Unsupported", "c5.large is not supported in your requested Availability Zone", `{}`) + `}, "fleetInstanceSet": {"item": {"instanceType": "m5.large"}}`),
		Unknown{},
	},
	{"run: no subscription to EC2 itself", failedCall(CallRunInstances, "OptInRequired", "You are not subscribed to this service.", nullInput), Unknown{}},
	{"fleet: no errors", fleet(`""`), Unknown{}},
	{"fleet: capacity only", fleet(`{"item": ` + fleetError("InsufficientInstanceCapacity", noCapacity, `{}`) + `}`), Unknown{}},
	{
		"fleet: refused outright",
		failedCall(CallCreateFleet, "InvalidAMIID.NotFound", "", `"requestParameters": {"CreateFleetRequest": {"LaunchTemplateConfigs":
			{"LaunchTemplateSpecification": {"LaunchTemplateId": "lt-1", "Version": "3"}, "Overrides": [{"ImageId": "ami-0000000a", "InstanceType": "c5.large"}]}}}`),
		enaFleet,
	},
}

func TestParse(t *testing.T) {
	wording := cmp.Options{cmpopts.IgnoreFields(LaunchFailed{}, "Message"), cmpopts.IgnoreFields(Unknown{}, "Why")}
	for _, tc := range parseCases {
		t.Run(tc.name, func(t *testing.T) {
			got, err := Parse([]byte(tc.payload))
			if (err != nil) != (tc.want == nil) {
				t.Fatalf("error: %v", err)
			}
			if diff := cmp.Diff(tc.want, got.Detail, wording); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestFaultsThatAreNotTheImages(t *testing.T) {
	for _, message := range []string{noCapacity, denied, "You have requested more vCPU capacity than your current vCPU limit of 0 allows.", ""} {
		if got := (LaunchFailed{Message: message}).Fault(); got != FaultOther {
			t.Errorf("%q is taken for %s", message, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	var seeds [][]byte
	for _, tc := range parseCases {
		seeds = append(seeds, []byte(tc.payload))
	}
	samples, _ := filepath.Glob("../../../events/*.json")
	for _, name := range samples {
		data, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		seeds = append(seeds, data)
	}
	for _, payload := range mutate.Corpus(seeds...) {
		f.Add(payload)
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		e, err := Parse(payload)
		if (err == nil) == (e.Detail == nil) {
			t.Fatalf("detail %v with error %v", e.Detail, err)
		}
		failed, ok := e.Detail.(LaunchFailed)
		if !ok {
			return
		}
		if len(failed.Attempts) > maxAttempts || (failed.Call == "") == (failed.Group == "") {
			t.Errorf("not a failure that reconcile can look into: %+v", failed)
		}
		if _, err := json.Marshal(Wakeup{Launch: &failed}); err != nil {
			t.Errorf("it cannot be queued: %v", err)
		}
	})
}
