// Package ekssim is a stand-in for EKS: the calls that describe a cluster and
// keep its access entries, and the endpoint that turns an IAM token into a
// Kubernetes user. The API server behind it may be kubesim or a real one.
package ekssim

import (
	"cmp"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/amiferry/amiferry/shared/client/clock"
)

// Sim is every account and region at once. Set the exported fields before use.
type Sim struct {
	// Lookup plays STS's knowledge of credentials. The default knows those of ec2sim.
	Lookup func(key, sessionToken string) (Identity, bool)
	// Denies, if set, plays IAM. The action is one such as eks:DescribeCluster.
	Denies func(who Identity, action string) bool

	clock    clock.Clock
	mu       sync.Mutex
	clusters []*Cluster
	// roles holds the unique id of each role that exists, by ARN.
	roles map[string]int
}

// Identity is whom a pair of keys belongs to.
type Identity struct {
	// Principal is the ARN of a user or role, and never of a session.
	Principal string
	SecretKey string
}

func (i Identity) account() string { return strings.Split(i.Principal, ":")[4] }

// Cluster is an EKS cluster. Its exported fields may change between requests.
type Cluster struct {
	Account, Region, Name string
	// Mode is the authentication mode. The default is API.
	Mode string
	// Creating says that it has no endpoint yet.
	Creating bool
	// Private says that the endpoint is not public. Close the Server to play a missing route.
	Private bool
	// PublicCIDRs are the addresses that the public endpoint admits, if not all.
	PublicCIDRs []string
	Server      *httptest.Server

	entries map[string]entry
}

type entry struct {
	groups []string
	// roleID ties the entry to the role as it was then.
	roleID int
}

// CA is the PEM text that verifies the endpoint.
func (c *Cluster) CA() []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Server.Certificate().Raw})
}

// ARN names the cluster, as a kubeconfig from the AWS CLI does.
func (c *Cluster) ARN() string {
	return fmt.Sprintf("arn:aws:eks:%s:%s:cluster/%s", c.Region, c.Account, c.Name)
}

// New makes a simulator with no clusters and no roles.
func New(c clock.Clock) *Sim {
	return &Sim{clock: c, roles: map[string]int{}, Lookup: func(key, sessionToken string) (Identity, bool) {
		return Identity{Principal: cmp.Or(sessionToken, "arn:aws:iam::"+key+":user/operator"), SecretKey: "made-up"}, true
	}}
}

// Add gives an API server an EKS endpoint on loopback, until its Server is closed.
func (s *Sim) Add(c Cluster, api http.Handler) *Cluster {
	c.entries = map[string]entry{}
	c.Server = httptest.NewTLSServer(s.endpoint(&c, api))
	defer s.lock()()
	s.clusters = append(s.clusters, &c)
	return &c
}

// MakeRole creates a role. One that existed is deleted first, which leaves its access entries dead.
func (s *Sim) MakeRole(arn string) {
	defer s.lock()()
	s.roles[arn]++
}

// Admit gives a principal an access entry, as an administrator would.
func (s *Sim) Admit(c *Cluster, principal string, groups ...string) {
	defer s.lock()()
	c.entries[principal] = entry{groups: groups, roleID: s.roles[principal]}
}

// Entries gives the Kubernetes groups of each principal that has an access entry.
func (s *Sim) Entries(c *Cluster) map[string][]string {
	defer s.lock()()
	groups := map[string][]string{}
	for principal, e := range c.entries {
		groups[principal] = e.groups
	}
	return groups
}

func (s *Sim) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

var scope = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/eks/`)

// Before answers the calls that are signed for EKS, and hands all others to next.
func (s *Sim) Before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if scope.MatchString(r.Header.Get("Authorization")) {
			s.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func (s *Sim) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	answer, refused := s.answer(r)
	if refused != nil {
		w.Header().Set("X-Amzn-ErrorType", refused.code)
		w.WriteHeader(refused.status)
		answer = map[string]string{"message": refused.message}
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func (s *Sim) answer(r *http.Request) (any, *refusal) {
	signed := scope.FindStringSubmatch(r.Header.Get("Authorization"))
	call, known := parseCall(r)
	if signed == nil || !known {
		return nil, &refusal{http.StatusNotFound, "UnknownOperationException", r.Method + " " + r.URL.Path}
	}
	who, known := s.Lookup(signed[1], r.Header.Get("X-Amz-Security-Token"))
	if !known {
		return nil, &refusal{http.StatusForbidden, "UnrecognizedClientException", "The security token included in the request is invalid."}
	}
	if action := "eks:" + call.action; s.Denies != nil && s.Denies(who, action) {
		return nil, &refusal{http.StatusForbidden, "AccessDeniedException", "User: " + who.Principal + " is not authorized to perform: " + action}
	}
	defer s.lock()()
	i := slices.IndexFunc(s.clusters, func(c *Cluster) bool {
		return c.Account == who.account() && c.Region == signed[2] && c.Name == call.cluster
	})
	switch {
	case i < 0:
		return nil, notFound("No cluster found for name: " + call.cluster + ".")
	case call.action == "DescribeCluster":
		return s.clusters[i].describe(), nil
	}
	return s.accessEntry(s.clusters[i], call)
}
