package ekssim

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
)

type refusal struct {
	status        int
	code, message string
}

func notFound(message string) *refusal {
	return &refusal{http.StatusNotFound, "ResourceNotFoundException", message}
}

type call struct {
	action, cluster string
	Principal       string   `json:"principalArn"`
	Groups          []string `json:"kubernetesGroups"`
}

func parseCall(r *http.Request) (c call, known bool) {
	_ = json.NewDecoder(r.Body).Decode(&c) // most calls have no body
	path, known := strings.CutPrefix(r.URL.Path, "/clusters/")
	cluster, rest, _ := strings.Cut(path, "/")
	collection, principal, named := strings.Cut(rest, "/")
	if named {
		collection, c.Principal = collection+"/ARN", principal
	}
	c.cluster, c.action = cluster, map[string]string{
		"GET ":                      "DescribeCluster",
		"POST access-entries":       "CreateAccessEntry",
		"GET access-entries/ARN":    "DescribeAccessEntry",
		"POST access-entries/ARN":   "UpdateAccessEntry",
		"DELETE access-entries/ARN": "DeleteAccessEntry",
	}[r.Method+" "+collection]
	return c, known && c.action != ""
}

func (c *Cluster) describe() any {
	cidrs := c.PublicCIDRs
	if cidrs == nil {
		cidrs = []string{"0.0.0.0/0"}
	}
	cluster := map[string]any{
		"name": c.Name, "arn": c.ARN(), "status": "CREATING", "accessConfig": map[string]string{"authenticationMode": cmp.Or(c.Mode, "API")},
		"kubernetesNetworkConfig": map[string]string{"serviceIpv4Cidr": "10.100.0.0/16"},
		"resourcesVpcConfig": map[string]any{
			"vpcId": "vpc-0a1b2c3d", "endpointPublicAccess": !c.Private, "endpointPrivateAccess": c.Private, "publicAccessCidrs": cidrs,
		},
	}
	if !c.Creating {
		cluster["status"], cluster["endpoint"], cluster["certificateAuthority"] = "ACTIVE", c.Server.URL, map[string][]byte{"data": c.CA()}
	}
	return map[string]any{"cluster": cluster}
}

func (s *Sim) accessEntry(c *Cluster, in call) (any, *refusal) {
	e, exists := c.entries[in.Principal]
	switch create := in.action == "CreateAccessEntry"; {
	case c.Mode == "CONFIG_MAP":
		return nil, &refusal{http.StatusBadRequest, "InvalidRequestException", "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] to perform this operation."}
	case create && exists:
		return nil, &refusal{http.StatusConflict, "ResourceInUseException", "The specified access entry resource is already in use on this cluster."}
	case create && s.roles[in.Principal] == 0:
		return nil, &refusal{http.StatusBadRequest, "InvalidParameterException", "The specified principalArn is invalid: invalid principal."}
	case create:
		e = entry{groups: in.Groups, roleID: s.roles[in.Principal]}
	case !exists:
		return nil, notFound("The specified principalArn could not be found.")
	case in.action == "DeleteAccessEntry":
		delete(c.entries, in.Principal)
		return struct{}{}, nil
	case in.action == "UpdateAccessEntry":
		e.groups = in.Groups
	}
	c.entries[in.Principal] = e
	return map[string]any{"accessEntry": map[string]any{"clusterName": c.Name, "principalArn": in.Principal, "kubernetesGroups": e.groups, "type": "STANDARD"}}, nil
}
