//go:build e2e

package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/sim/cfn"
	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// awsCall is a signed request, taken apart.
type awsCall struct {
	key, account, region, service, action string
	// function is the one that it invokes, if any.
	function string
	form     url.Values
	json     struct {
		TableName, QueueURL, SecretID, Name, TargetArn, EventBusName string
		Names                                                        []string
		Entries                                                      []struct{ Source, DetailType, Detail string }
		// Key and Item are DynamoDB's, of which only the partition key matters.
		Key, Item struct{ Kind struct{ S string } }
	}
}

func (c awsCall) roleARN() string {
	return "arn:aws:iam::" + c.account + ":role/" + c.form.Get("RoleName")
}

// ServeHTTP is the one AWS endpoint of the functions and the CLI. It checks a
// function's calls, and all calls in a member, against their role, and passes them to a stand-in.
func (s *stack) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call awsCall
	call.key, call.region, call.service = ec2sim.Scope(r)
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	if target := r.Header.Get("X-Amz-Target"); target != "" {
		call.action = target[strings.LastIndex(target, ".")+1:]
		_ = json.Unmarshal(body, &call.json)
	} else if call.service == "lambda" {
		call.action, call.function = "InvokeFunction", path.Base(path.Dir(r.URL.Path))
	} else {
		call.form, _ = url.ParseQuery(string(body))
		call.action = call.form.Get("Action")
	}

	role, judged := s.roles[call.key]
	if session := r.Header.Get("X-Amz-Security-Token"); session != "" {
		role, judged = s.memberRole(session), true
	}
	call.account = cmp.Or(role.Account, ec2sim.Account)
	if call.action == "AssumeRole" {
		s.serveAssumeRole(w, r, call)
		return
	}
	if judged {
		s.mu.Lock()
		s.calls = append(s.calls, call)
		s.mu.Unlock()
		for _, access := range s.accesses(call) {
			if allowed, err := s.iam.Allows(role, access); !allowed {
				if err != nil || !slices.Contains(s.refusable, path.Base(access.Resource)) {
					s.t.Errorf("%s does not allow %+v (the evaluator's error: %v)", role.ARN(), access, err)
				}
				http.Error(w, "<Response><Errors><Error><Code>UnauthorizedOperation</Code><Message>denied</Message></Error></Errors></Response>", http.StatusForbidden)
				return
			}
		}
		if s.otherAccount {
			r.Header.Set("Authorization", strings.Replace(r.Header.Get("Authorization"), "Credential="+call.key, "Credential=999988887777", 1))
		}
	}
	switch call.service {
	case "ec2", "autoscaling", "ssm":
		if call.action == "DescribeImages" && call.form.Has("ImageId.1") {
			s.serveLookUp(w, r, call)
			return
		}
		s.ec2.ServeHTTP(w, r)
		if call.action == "PutParameter" {
			s.clock.Advance(time.Second) // SSM validates meanwhile
		}
	case "events":
		s.serveEventBridge(w, call)
	case "cloudformation":
		s.serveStack(w, r)
	case "iam":
		s.serveGetRole(w, call)
	case "lambda":
		s.serveInvoke(w, call, body)
	default:
		s.moto.proxy.ServeHTTP(w, r)
	}
}

// serveStack shows a findable stack under the config's name. In moto each test's has a name of its own.
func (s *stack) serveStack(w http.ResponseWriter, r *http.Request) {
	if !s.findable {
		s.moto.proxy.ServeHTTP(w, r)
		return
	}
	fmt.Fprint(w, "<R><DescribeStacksResult><Stacks><member><StackStatus>UPDATE_COMPLETE</StackStatus><Outputs>")
	for key := range s.template.Outputs {
		fmt.Fprintf(w, "<member><OutputKey>%s</OutputKey><OutputValue>%s</OutputValue></member>", key, s.template.Output(s.t, key))
	}
	fmt.Fprint(w, "</Outputs></member></Stacks></DescribeStacksResult></R>")
}

// values lists those of a call's parameters whose names match a pattern, in which * stands for an index.
func (c awsCall) values(pattern string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(c.form)) {
		if matches, _ := path.Match(pattern, name); matches {
			list = append(list, c.form.Get(name))
		}
	}
	return list
}

// accesses lists what IAM authorises for a call.
func (s *stack) accesses(c awsCall) (list []cfn.Access) {
	arn := func(account, resource string) string {
		return fmt.Sprintf("arn:aws:%s:%s:%s:%s", c.service, c.region, account, resource)
	}
	need := func(resource string, context map[string][]string) {
		list = append(list, cfn.Access{Action: c.service + ":" + c.action, Resource: resource, Context: context})
	}
	switch c.service {
	case "dynamodb":
		context := map[string][]string{}
		if kind := cmp.Or(c.json.Key.Kind.S, c.json.Item.Kind.S); kind != "" {
			context["dynamodb:LeadingKeys"] = []string{kind}
		}
		need(arn(ec2sim.Account, "table/"+c.json.TableName), context)
	case "iam":
		need(c.roleARN(), nil)
	case "sns":
		need(c.form.Get("TopicArn"), nil)
	case "sqs":
		c.action = strings.TrimSuffix(c.action, "Batch")
		need(arn(ec2sim.Account, path.Base(c.json.QueueURL)), nil)
	case "secretsmanager":
		need(arn(ec2sim.Account, "secret:"+c.json.SecretID+"-Ab12Cd"), nil)
	case "lambda":
		need(arn(ec2sim.Account, "function:"+c.function), nil)
	case "events":
		if c.action != "PutEvents" {
			need(map[bool]string{true: "*", false: arn(c.account, "rule/"+c.json.Name)}[c.json.Name == ""], nil)
		}
		for _, e := range c.json.Entries {
			need(arn(ec2sim.Account, "event-bus/default"), map[string][]string{"events:source": {e.Source}})
		}
	case "ssm":
		for _, name := range append(c.json.Names, c.json.Name) {
			switch {
			case strings.HasPrefix(name, "arn:"):
				need(name, nil)
			case strings.HasPrefix(name, "/aws/service/"):
				need(arn("", "parameter"+name), nil)
			case name != "":
				need(arn(c.account, "parameter/"+strings.TrimPrefix(name, "/")), nil)
			}
		}
	case "ec2":
		return s.ec2Accesses(c)
	default:
		need("*", nil)
	}
	return list
}

func (s *stack) ec2Accesses(c awsCall) (list []cfn.Access) {
	need := func(action, region, id string, context map[string][]string) {
		for key, value := range s.ec2.TagsIn(c.account, region, id) {
			context["aws:ResourceTag/"+key] = []string{value}
		}
		kind := map[bool]string{true: "image", false: "snapshot"}[strings.HasPrefix(id, "ami-")]
		list = append(list, cfn.Access{Action: "ec2:" + action, Resource: fmt.Sprintf("arn:aws:ec2:%s::%s/%s", region, kind, id), Context: context})
	}
	type context = map[string][]string
	switch id := cmp.Or(c.form.Get("ImageId"), c.form.Get("SnapshotId")); {
	case c.action == "CopyImage":
		need(c.action, c.form.Get("SourceRegion"), c.form.Get("SourceImageId"), context{})
		for _, created := range []string{"ami-new", "snap-new"} {
			need(c.action, c.region, created, context{})
			need("CreateTags", c.region, created, context{"ec2:CreateAction": {c.action}})
		}
	case c.action == "CreateTags" || c.action == "DeleteTags":
		for _, id := range c.values("ResourceId.*") {
			need(c.action, c.region, id, context{"aws:TagKeys": c.values("Tag.*.Key")})
		}
	case id != "":
		need(c.action, c.region, id, context{
			"ec2:Add/group": c.values("CreateVolumePermission.Add.*.Group"), "ec2:Add/userId": c.values("CreateVolumePermission.Add.*.UserId"),
		})
		for _, img := range s.ec2.Images(c.region) {
			if img.ID == id && c.form.Get("DeleteAssociatedSnapshots") == "true" {
				need("DeleteSnapshot", c.region, img.Snapshots[0], context{})
			}
		}
	default:
		list = append(list, cfn.Access{Action: "ec2:" + c.action, Resource: "*"})
	}
	return list
}
