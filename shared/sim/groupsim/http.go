package groupsim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"

	"github.com/amiferry/amiferry/shared/sim/ec2sim"
)

// The actions that are not plain reads of EKS.
const (
	UpdateVersion = "UpdateNodegroupVersion"
	Activities    = "DescribeScalingActivities"
)

// DescribeCluster is answered with the version alone. ekssim plays the way into a cluster.
const DescribeCluster = "DescribeCluster"

var routes = map[string]*regexp.Regexp{
	DescribeCluster:     regexp.MustCompile(`^GET /clusters/([^/]+)()$`),
	"ListNodegroups":    regexp.MustCompile(`^GET /clusters/([^/]+)/node-groups()$`),
	"DescribeNodegroup": regexp.MustCompile(`^GET /clusters/([^/]+)/node-groups/([^/]+)$`),
	UpdateVersion:       regexp.MustCompile(`^POST /clusters/([^/]+)/node-groups/([^/]+)/update-version$`),
	"ListUpdates":       regexp.MustCompile(`^GET /clusters/([^/]+)/updates()$`),
	"DescribeUpdate":    regexp.MustCompile(`^GET /clusters/([^/]+)/updates/()([^/]+)$`),
}

var accountID = regexp.MustCompile(`^\d{12}$`)

type request struct {
	Call
	url.Values
	region, update string
	body           []byte
}

// Parse says which call a request is. Its Action is "" if it is another service's.
func Parse(r *http.Request) Call { return parse(r).Call }

func parse(r *http.Request) request {
	key, region, service := ec2sim.Scope(r)
	req := request{Call: Call{Account: ec2sim.Account}, Values: r.URL.Query(), region: region}
	if service != "eks" && service != "autoscaling" {
		return req
	}
	if accountID.MatchString(key) {
		req.Account = key
	}
	if r.Body != nil {
		req.body, _ = io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(req.body))
	}
	if form, _ := url.ParseQuery(string(req.body)); form.Get("Action") == Activities {
		req.Action, req.Values = Activities, form
	}
	for action, route := range routes {
		if m := route.FindStringSubmatch(r.Method + " " + r.URL.Path); m != nil {
			req.Action, req.Cluster, req.Group, req.update = action, m[1], cmp.Or(m[2], req.Get("nodegroupName")), m[len(m)-1]
		}
	}
	return req
}

// Answer serves a request if it is about node groups, and reports whether it was.
func (s *Sim) Answer(w http.ResponseWriter, r *http.Request) bool {
	req := parse(r)
	if req.Action == "" {
		return false
	}
	var response []byte
	run := func() (err error) {
		response, err = s.answer(req)
		return err
	}
	var err error
	if s.Around != nil {
		err = s.Around(req.Call, run)
	} else {
		err = run()
	}
	if err != nil {
		e, ok := errors.AsType[*ec2sim.Error](err)
		if !ok {
			e = &ec2sim.Error{Status: http.StatusInternalServerError, Code: "ServerException", Message: err.Error()}
		}
		w.Header().Set("X-Amzn-ErrorType", e.Code)
		w.WriteHeader(e.Status)
		if response, _ = json.Marshal(map[string]string{"message": e.Message}); req.Action == Activities {
			response = fmt.Appendf(nil, "<ErrorResponse><Error><Code>%s</Code></Error></ErrorResponse>", e.Code)
		}
	}
	_, _ = w.Write(response)
	return true
}

func notFound(kind, name string) error {
	return &ec2sim.Error{Status: http.StatusNotFound, Code: "ResourceNotFoundException", Message: "No " + kind + " found for name: " + name + "."}
}

func (s *Sim) answer(req request) ([]byte, error) {
	defer s.lock()()
	s.calls = append(s.calls, req.Call)
	if req.Action == Activities {
		return s.activities(req.Get("AutoScalingGroupName"))
	}
	i := slices.IndexFunc(s.clusters, func(c *Cluster) bool { return c.Account == req.Account && c.Name == req.Cluster })
	if i < 0 || req.region != s.aws.Region {
		return nil, notFound("cluster", req.Cluster)
	}
	out, err := s.clusters[i].answer(req)
	if err != nil {
		return nil, err
	}
	return json.Marshal(out)
}

func (c *Cluster) answer(req request) (any, error) {
	g := c.groups[req.Group]
	switch {
	case req.Action == DescribeCluster:
		return map[string]any{"cluster": map[string]string{"name": c.Name, "version": c.Version}}, nil
	case req.Action == "ListNodegroups":
		return page(req, "nodegroups", slices.Sorted(maps.Keys(c.groups))), nil
	case g == nil:
		return nil, notFound("node group", req.Group)
	case req.Action == "DescribeNodegroup":
		return c.describe(g), nil
	case req.Action == UpdateVersion && g.HasTemplate && c.ChecksTemplates:
		return nil, invalid("Request", "You are not authorized to launch instances with this launch template.")
	case req.Action == UpdateVersion:
		var r Request
		if err := json.Unmarshal(req.body, &r); err != nil {
			return nil, invalid("Request", "%v", err)
		}
		u, err := c.start(g, r, 0)
		return u.describe(), err
	}
	var ids []string
	for _, u := range g.Updates {
		if ids = append(ids, u.ID); u.ID == req.update {
			return u.describe(), nil
		}
	}
	if req.Action == "DescribeUpdate" {
		return nil, notFound("update", req.update)
	}
	slices.Sort(ids)
	return page(req, "updateIds", ids), nil
}

func page(req request, key string, all []string) map[string]any {
	const size = 100
	start, _ := strconv.Atoi(req.Get("nextToken"))
	if rest := all[min(start, len(all)):]; len(rest) <= size {
		return map[string]any{key: rest}
	}
	return map[string]any{key: all[start : start+size], "nextToken": strconv.Itoa(start + size)}
}

func (c *Cluster) describe(g *Group) any {
	type object = map[string]any
	status, strategy, issues := "ACTIVE", "DEFAULT", []object{}
	for _, code := range slices.Sorted(maps.Keys(g.Issues)) {
		status, issues = "DEGRADED", append(issues, object{"code": code, "message": g.Issues[code]})
	}
	if g.running() != nil || g.Reconfiguring {
		status = "UPDATING"
	}
	if g.Minimal {
		strategy = "MINIMAL"
	}
	group := object{
		"nodegroupName": g.Name, "clusterName": c.Name, "version": g.Version, "releaseVersion": g.Release, "amiType": g.AMIType, "status": status,
		"nodegroupArn": fmt.Sprintf("arn:aws:eks:%s:%s:nodegroup/%s/%s/%08x-0000-0000-0000-000000000000", c.sim.aws.Region, c.Account, c.Name, g.Name, g.serial),
		"modifiedAt":   epoch(g.modified), "tags": g.Tags, "health": object{"issues": issues},
		"scalingConfig": object{"minSize": 0, "maxSize": max(1, g.Nodes), "desiredSize": g.Nodes},
		"updateConfig":  object{"maxUnavailable": 1, "updateStrategy": strategy},
		"resources":     object{"autoScalingGroups": []object{{"name": g.scalingGroup()}}},
	}
	if g.HasTemplate || g.AMIType == "CUSTOM" {
		group["launchTemplate"] = object{"id": g.templateID(), "name": g.Name, "version": strconv.Itoa(1 + max(0, slices.Index(g.template, g.Release)))}
	}
	return object{"nodegroup": group}
}

// activities starts with the newest.
func (s *Sim) activities(scalingGroup string) ([]byte, error) {
	var out struct {
		XMLName xml.Name   `xml:"DescribeScalingActivitiesResponse"`
		Items   []activity `xml:"DescribeScalingActivitiesResult>Activities>member"`
	}
	for _, c := range s.clusters {
		for _, g := range c.groups {
			if g.scalingGroup() == scalingGroup {
				out.Items = slices.Clone(g.activities)
			}
		}
	}
	slices.Reverse(out.Items)
	return xml.Marshal(out)
}
