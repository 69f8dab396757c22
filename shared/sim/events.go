package sim

import (
	"encoding/json"
	"fmt"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/amiferry/amiferry/shared/image"
)

// Events makes EventBridge events as AWS would send them, each with its own id.
type Events struct {
	Account string
	Now     func() time.Time

	serial atomic.Int64
}

// From is the same event from another account.
func From(account string, e json.RawMessage) json.RawMessage {
	return sender.ReplaceAll(e, fmt.Appendf(nil, `"account": %q, "time"`, account))
}

var sender = regexp.MustCompile(`"account": "\d*", "time"`)

// Envelope wraps a detail.
func (e *Events) Envelope(region, source, detailType string, detail []byte) json.RawMessage {
	return fmt.Appendf(nil, `{"version": "0", "id": "00000000-0000-4000-8000-%012d", "detail-type": %q, "source": %q, "account": %q, "time": %q, "region": %q, "resources": [], "detail": %s}`,
		e.serial.Add(1), detailType, source, e.Account, e.Now().UTC().Format(time.RFC3339), region, detail)
}

// Schedule is a tick of a scheduled rule.
func (e *Events) Schedule(region string) json.RawMessage {
	return e.Envelope(region, "aws.events", "Scheduled Event", []byte(`{}`))
}

// ImageState says that an image of the account changed state.
func (e *Events) ImageState(ref image.Ref, state image.State) json.RawMessage {
	return e.Envelope(ref.Region, "aws.ec2", "EC2 AMI State Change", fmt.Appendf(nil, `{"RequestId": "r", "ImageId": %q, "State": %q, "ErrorMessage": ""}`, ref.ID, state))
}

// ImageNotFound is CloudTrail's record of a DescribeImages or RunInstances call
// that named an unknown id.
func (e *Events) ImageNotFound(call string, ref image.Ref) json.RawMessage {
	set := map[string]string{"DescribeImages": "imagesSet", "RunInstances": "instancesSet"}[call]
	return e.Envelope(ref.Region, "aws.ec2", "AWS API Call via CloudTrail", fmt.Appendf(nil,
		`{"eventSource": "ec2.amazonaws.com", "eventName": %q, "awsRegion": %q, "readOnly": %t, "userAgent": "openshift.io cluster-api-provider-aws",
"errorCode": "Client.InvalidAMIID.NotFound", "errorMessage": "The image id '[%s]' does not exist", "requestParameters": {%q: {"items": [{"imageId": %[4]q}]}}}`,
		call, ref.Region, call == "DescribeImages", ref.ID, set))
}
