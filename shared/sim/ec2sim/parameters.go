package ec2sim

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/amiferry/amiferry/shared/image"
)

// validationTime is how long SSM takes over an aws:ec2:image value.
const validationTime = 300 * time.Millisecond

type parameterVersion struct {
	value string
	from  time.Time
}

type parameter struct {
	Name, Value string
	// Selector is the version that was asked for, which Name leaves out.
	Selector string `json:",omitempty"`
	Version  int
	// LastModifiedDate is in seconds since 1970.
	LastModifiedDate float64
}

var parameterARN = regexp.MustCompile(`^arn:[^:]+:ssm:[^:]+:\d*:parameter`)

// SetParameter adds a version to an SSM parameter. One that another account
// shares is named by its ARN, and is found only by that.
func (s *Sim) SetParameter(region, name, value string) {
	defer s.lock()()
	key := regional[string]{region, name}
	s.parameters[key] = append(s.parameters[key], parameterVersion{value: value, from: s.clock.Now()})
}

// ParameterWrite is one version of a parameter.
type ParameterWrite struct {
	Region, Name, Value string
	At                  time.Time
}

// ParameterWrites lists the versions of every parameter, each from its first.
func (s *Sim) ParameterWrites() (writes []ParameterWrite) {
	defer s.lock()()
	for key, versions := range s.parameters {
		for _, v := range versions {
			writes = append(writes, ParameterWrite{key.region, key.value, v.value, v.from})
		}
	}
	slices.SortStableFunc(writes, func(a, b ParameterWrite) int { return strings.Compare(a.Region+a.Name, b.Region+b.Name) })
	return writes
}

// RestoreParameter adds a version that was written at another time.
func (s *Sim) RestoreParameter(w ParameterWrite) {
	defer s.lock()()
	key := regional[string]{w.Region, w.Name}
	s.parameters[key] = append(s.parameters[key], parameterVersion{value: w.Value, from: w.At})
}

// AgeParameter moves every write of a parameter into the past.
func (s *Sim) AgeParameter(region, name string, by time.Duration) {
	defer s.lock()()
	versions := s.parameters[regional[string]{region, name}]
	for i := range versions {
		versions[i].from = versions[i].from.Add(-by)
	}
}

// DeleteParameter removes a parameter with all its versions.
func (s *Sim) DeleteParameter(region, name string) {
	defer s.lock()()
	delete(s.parameters, regional[string]{region, name})
}

// Parameter returns a parameter's value, or "".
func (s *Sim) Parameter(region, name string) string {
	defer s.lock()()
	p, _ := s.readParameter(Call{Region: region, Account: Account}, name)
	return p.Value
}

// storedName is the key of a caller's parameter. Each account has its own, but for AWS's.
func (c Call) storedName(name string) string {
	if c.Account == Account || strings.HasPrefix(name, "/aws/service/") {
		return name
	}
	return "arn:aws:ssm:" + c.Region + ":" + c.Account + ":parameter" + name
}

func (s *Sim) readParameter(c Call, asked string) (parameter, bool) {
	region := c.Region
	arn := parameterARN.FindString(asked)
	name, selected, _ := strings.Cut(asked[len(arn):], ":")
	if arn == "" {
		name = c.storedName(name)
	} else if !strings.HasSuffix(arn, ":"+region+":"+Account+":parameter") {
		name = arn + name
	}
	versions := slices.DeleteFunc(slices.Clone(s.parameters[regional[string]{region, name}]), func(v parameterVersion) bool {
		return s.clock.Now().Before(v.from)
	})
	n := len(versions)
	if selected != "" {
		n, _ = strconv.Atoi(selected)
	}
	if n < 1 || n > len(versions) {
		return parameter{}, false
	}
	v := versions[n-1]
	asked, selector := strings.TrimSuffix(asked, ":"+selected), ""
	if selected != "" {
		selector = ":" + selected
	}
	return parameter{Name: asked, Selector: selector, Value: v.value, Version: n, LastModifiedDate: float64(v.from.UnixMilli()) / 1000}, true
}

func (s *Sim) getParameter(r request) (any, error) {
	var in parameter
	err := json.Unmarshal(r.body, &in)
	p, found := s.readParameter(r.Call, in.Name)
	if err == nil && !found {
		err = refuse("ParameterNotFound", "")
	}
	return struct{ Parameter parameter }{p}, err
}

func (s *Sim) getParameters(r request) (any, error) {
	var in struct{ Names []string }
	if err := json.Unmarshal(r.body, &in); err != nil || len(in.Names) > 10 {
		return nil, refuse("ValidationException", "Member must have length less than or equal to 10")
	}
	var out struct{ Parameters []parameter }
	for _, name := range in.Names {
		if p, found := s.readParameter(r.Call, name); found {
			out.Parameters = append(out.Parameters, p)
		}
	}
	return out, nil
}

// putParameter answers with success even for an image id that it will reject.
func (s *Sim) putParameter(r request) (any, error) {
	var in struct{ Name, Value, DataType string }
	if err := json.Unmarshal(r.body, &in); err != nil {
		return nil, err
	}
	key, version := regional[string]{r.Region, r.storedName(in.Name)}, parameterVersion{value: in.Value, from: s.clock.Now()}
	answer := struct{ Version int }{len(s.parameters[key]) + 1}
	if in.DataType == "aws:ec2:image" {
		if img := s.images[image.Ref{Region: r.Region, ID: in.Value}]; !s.visible(img, r.Account) || img.State != image.Available {
			return answer, nil
		}
		version.from = s.clock.Now().Add(validationTime)
	}
	s.parameters[key] = append(s.parameters[key], version)
	return answer, nil
}
