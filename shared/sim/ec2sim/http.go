package ec2sim

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/image"
)

// request is a call with its parameters: a form for EC2 and Auto Scaling, JSON for SSM.
type request struct {
	Call
	url.Values
	body []byte
}

// An action returns a value that encodes as the response.
type action func(*Sim, request) (any, error)

var actions = map[string]action{
	"CopyImage":                      (*Sim).copyImage,
	"CreateTags":                     (*Sim).createTags,
	"DeleteSnapshot":                 (*Sim).deleteSnapshot,
	"DeleteTags":                     (*Sim).deleteTags,
	"DeregisterImage":                (*Sim).deregisterImage,
	"DescribeImageAttribute":         (*Sim).describeImageAttribute,
	"DescribeImageReferences":        (*Sim).describeImageReferences,
	"DescribeImages":                 (*Sim).describeImages,
	"DescribeInstanceTypeOfferings":  (*Sim).describeOfferings,
	"DescribeInstanceTypes":          (*Sim).describeInstanceTypes,
	"DescribeInstances":              (*Sim).describeInstances,
	"DescribeLaunchTemplateVersions": (*Sim).describeTemplateVersions,
	"DescribeRegions":                (*Sim).describeRegions,
	"DescribeSnapshotAttribute":      (*Sim).describeSnapshotAttribute,
	"DescribeSnapshots":              (*Sim).describeSnapshots,
	"GetAllowedImagesSettings":       (*Sim).getAllowedImages,
	"ModifyImageAttribute":           (*Sim).modifyImageAttribute,
	"ModifySnapshotAttribute":        (*Sim).modifySnapshotAttribute,

	"CreateFleet":               (*Sim).createFleet,
	"CreateLaunchTemplate":      (*Sim).createTemplate,
	"DeleteLaunchTemplate":      (*Sim).deleteTemplate,
	"DescribeLaunchTemplates":   (*Sim).describeTemplates,
	"DescribeNetworkInterfaces": (*Sim).describeNetworkInterfaces,
	"DescribeSecurityGroups":    (*Sim).describeSecurityGroups,
	"DescribeSubnets":           (*Sim).describeSubnets,
	"RunInstances":              (*Sim).runInstances,
	"TerminateInstances":        (*Sim).terminateInstances,

	"AddRoleToInstanceProfile":      (*Sim).addProfileRole,
	"CreateInstanceProfile":         (*Sim).createProfile,
	"DeleteInstanceProfile":         (*Sim).deleteProfile,
	"GetInstanceProfile":            (*Sim).getProfile,
	"RemoveRoleFromInstanceProfile": (*Sim).removeProfileRole,

	"DescribeAutoScalingGroups":    (*Sim).describeGroups,
	"DescribeLaunchConfigurations": (*Sim).describeConfigurations,

	"DescribeAlarms":       (*Sim).describeAlarms,
	"DescribeAlarmHistory": (*Sim).describeAlarmHistory,

	"DescribeStacks":    (*Sim).describeStacks,
	"AssumeRole":        (*Sim).assumeRole,
	"GetCallerIdentity": (*Sim).getCallerIdentity,

	"GetParameter":  (*Sim).getParameter,
	"GetParameters": (*Sim).getParameters,
	"PutParameter":  (*Sim).putParameter,
}

var (
	signature = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/([^/]+)/`)
	accountID = regexp.MustCompile(`^\d{12}$`)
)

// Scope reads the access key id, region and service from a request's signature.
func Scope(r *http.Request) (key, region, service string) {
	if m := signature.FindStringSubmatch(r.Header.Get("Authorization")); m != nil {
		return m[1], m[2], m[3]
	}
	return "", "", ""
}

func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.Beside != nil && s.Beside(w, r) {
		return
	}
	key, region, service := Scope(r)
	req := request{Call: Call{Region: region, Account: Account, UserAgent: r.UserAgent()}}
	if accountID.MatchString(key) {
		req.Account = key
	}
	req.body, _ = io.ReadAll(r.Body)
	_, req.Action, _ = strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if service == cloudWatch {
		req.Action = path.Base(r.URL.Path)
		w.Header().Set("Smithy-Protocol", "rpc-v2-cbor")
	} else if req.Action == "" {
		req.Values, _ = url.ParseQuery(string(req.body))
		req.Action = req.Get("Action")
	}

	req.Role = cmp.Or(req.Get("RoleArn"), r.Header.Get("X-Amz-Security-Token"))

	var response []byte
	run := func() (err error) {
		response, err = s.answer(service, req)
		return err
	}
	var err error
	if s.Around != nil {
		err = s.Around(req.Call, run)
	} else {
		err = run()
	}
	if err != nil {
		writeError(w, service, err)
		return
	}
	_, _ = w.Write(response)
}

func (s *Sim) answer(service string, req request) ([]byte, error) {
	defer s.lock()()
	s.calls = append(s.calls, req.Call)
	handle, known := actions[req.Action]
	if !known || req.Region == "" {
		return nil, refuse("InvalidAction", "The action %s is not valid for this web service.", req.Action)
	}
	if err := cmp.Or(s.draw(service, req.Call), s.injected(req.Call)); err != nil {
		return nil, err
	}
	out, err := handle(s, req)
	if err != nil {
		return nil, err
	}
	switch service {
	case cloudWatch:
		return smithyCBOR.Marshal(out)
	case "ssm":
		return json.Marshal(out)
	}
	var b strings.Builder
	err = xml.NewEncoder(&b).EncodeElement(out, xml.StartElement{Name: xml.Name{Local: req.Action + "Response"}})
	return []byte(b.String()), err
}

func writeError(w http.ResponseWriter, service string, err error) {
	e, ok := errors.AsType[*Error](err)
	if !ok {
		e = &Error{http.StatusInternalServerError, "InternalError", err.Error()}
	}
	w.WriteHeader(e.Status)
	var message strings.Builder
	_ = xml.EscapeText(&message, []byte(e.Message))
	detail := fmt.Sprintf("<Error><Code>%s</Code><Message>%s</Message></Error>", e.Code, &message)
	switch service {
	case cloudWatch:
		_ = smithyCBOR.NewEncoder(w).Encode(map[string]string{"__type": e.Code, "message": e.Message})
	case "ssm":
		_ = json.NewEncoder(w).Encode(map[string]string{"__type": e.Code, "message": e.Message})
	case "autoscaling", "cloudformation", "iam", "sts":
		fmt.Fprintf(w, "<ErrorResponse>%s</ErrorResponse>", detail)
	default:
		fmt.Fprintf(w, "<Response><Errors>%s</Errors></Response>", detail)
	}
}

type success struct {
	Return bool `xml:"return"`
}

// members returns the names prefix.1, prefix.2 and so on that the request has.
func (r request) members(prefix string) (names []string) {
	for i := 1; ; i++ {
		name, found := prefix+"."+strconv.Itoa(i), false
		for key := range r.Values {
			if found = key == name || strings.HasPrefix(key, name+"."); found {
				break
			}
		}
		if !found {
			return names
		}
		names = append(names, name)
	}
}

func (r request) list(prefix string) (values []string) {
	for i := 1; r.Has(prefix + "." + strconv.Itoa(i)); i++ {
		values = append(values, r.Get(prefix+"."+strconv.Itoa(i)))
	}
	return values
}

func (r request) tags(prefix string) map[string]string {
	tags := map[string]string{}
	for _, m := range r.members(prefix) {
		tags[r.Get(m+".Key")] = r.Get(m + ".Value")
	}
	return tags
}

// selector applies a request's filters.
type selector []cloud.Filter

// filters accepts tag filters and the named ones.
func (r request) filters(known ...string) (selector, error) {
	var sel selector
	total := 0
	for _, m := range r.members("Filter") {
		f := cloud.Filter{Name: r.Get(m + ".Name"), Values: r.list(m + ".Value")}
		if !slices.Contains(known, f.Name) && f.Name != "tag-key" && !strings.HasPrefix(f.Name, "tag:") {
			return nil, refuse("InvalidParameterValue", "The filter '%s' is invalid", f.Name)
		}
		if total += len(f.Values); total > 200 {
			return nil, refuse("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200")
		}
		sel = append(sel, f)
	}
	return sel, nil
}

func (sel selector) matches(fields, tags map[string]string) bool {
	for _, f := range sel {
		have := []string{fields[f.Name]}
		if key, ok := strings.CutPrefix(f.Name, "tag:"); ok || f.Name == "tag-key" {
			have = nil
			for k, v := range tags {
				if !ok {
					have = append(have, k)
				} else if k == key {
					have = append(have, v)
				}
			}
		}
		if !slices.ContainsFunc(f.Values, func(pattern string) bool {
			// Most values fail on the literal start, which is far cheaper to try.
			start := pattern[:strings.IndexAny(pattern+"*", `*?\`)]
			return slices.ContainsFunc(have, func(value string) bool { return strings.HasPrefix(value, start) && image.Match(pattern, value) })
		}) {
			return false
		}
	}
	return true
}

func page[T any](s *Sim, r request, all []T) (items []T, next string) {
	size := s.PageSize
	if asked, err := strconv.Atoi(r.Get("MaxResults")); err == nil {
		size = min(size, asked)
	}
	start, _ := strconv.Atoi(r.Get("NextToken"))
	if items = all[min(start, len(all)):]; len(items) > size {
		return items[:size], strconv.Itoa(start + size)
	}
	return items, ""
}

type xmlTag struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

func xmlTags(tags map[string]string) (list []xmlTag) {
	for key, value := range tags {
		list = append(list, xmlTag{key, value})
	}
	return list
}
