// Package ec2sim is a stand-in for EC2, and for the little of SSM, STS, IAM and Auto
// Scaling that amiferry, Karpenter and Cluster API use. The real SDK talks to it over HTTP.
//
// It keeps the documented behaviour that hurts: ids are regional, copies take
// time and can fail late, new ids are invisible at first, names may repeat, a
// client token outlives its image, lists come in pages and in no useful order.
package ec2sim

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"golang.org/x/time/rate"

	"github.com/amiferry/amiferry/shared/client/clock"
	"github.com/amiferry/amiferry/shared/client/cloud"
	"github.com/amiferry/amiferry/shared/image"
	"github.com/amiferry/amiferry/shared/image/compat"
	"github.com/amiferry/amiferry/shared/sim"
)

// Account is the caller, unless the access key id is another account's id.
const Account = "111122223333"

// Sim is every region at once; a request's signature says which it is for. Set
// the exported fields before use.
type Sim struct {
	// Name goes into every id, so that two simulators' differ.
	Name         string
	CopyTime     time.Duration
	InvisibleFor time.Duration
	// UnlistedFor is how long a new copy shows only to those who ask for its id.
	UnlistedFor time.Duration
	PageSize    int
	// MaxUnpaged is how many images a search without MaxResults can go through before it times out.
	MaxUnpaged int
	// DefaultKeys turns on encryption by default in a region. An empty key is the AWS-managed one.
	DefaultKeys map[string]string
	// KeyUsers lists, for a customer's key, the other accounts that its policy admits.
	KeyUsers map[string][]string
	// TagPolicy is an enforced tag policy: the values that each key may have.
	TagPolicy map[string][]string
	// MaxPending is the limit on copies under way in a region.
	MaxPending int
	// Types are offered in every region, in zones a to c unless Zones lists letters.
	Types []compat.InstanceType
	// AllowedProviders turns on Allowed AMIs in a region, which hides the images
	// of all other accounts.
	AllowedProviders map[string][]string
	// Regions lists those that an account has enabled. One with no entry has the DefaultRegions.
	Regions map[string][]string
	// DeniesLaunch, if set, plays a policy that forbids launches of some images. It must not call the simulator.
	DeniesLaunch func(image.Image) bool
	// Around, if set, wraps each call. It may delay it, fail it without running
	// it, or run it and then fail it, as when a response is lost.
	Around func(call Call, run func() error) error
	// Beside, if set, is another stand-in at the same address. It reports whether it has answered a request.
	Beside func(http.ResponseWriter, *http.Request) bool

	clock      clock.Clock
	mu         sync.Mutex
	serial     int
	images     map[image.Ref]*Image
	copied     []*Image // those that CopyImage made
	snapshots  map[string]*Snapshot
	tokens     map[string]tokenUse
	instances  []Instance
	templates  []LaunchTemplate
	recipes    []regional[Recipe]
	groups     []regional[cloud.Group]
	configs    []regional[cloud.Template]
	parameters map[regional[string]][]parameterVersion
	alarms     map[Alarm][]AlarmState
	trusting   map[string]bool
	buckets    map[Call]*rate.Limiter
	throttled  int
	faults     []*fault
	lateFails  []string
	calls      []Call
	changes    []StateChange

	subnets, securityGroups []network
	profiles                map[string]*profile
}

type regional[T any] struct {
	region string
	value  T
}

// Call is one request.
type Call struct {
	Action, Region, Account, UserAgent string
	// Role is the ARN of the role that it assumes, or was made with, if any.
	Role string
}

// StateChange is what an "EC2 AMI State Change" event would carry.
type StateChange struct {
	Account string
	Image   image.Ref
	State   image.State
}

// Error is an API error.
type Error struct {
	Status        int
	Code, Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

func refuse(code, format string, args ...any) *Error {
	return &Error{Status: http.StatusBadRequest, Code: code, Message: fmt.Sprintf(format, args...)}
}

// Errors that tests inject.
var (
	ErrThrottled      = &Error{http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded."}
	ErrDenied         = &Error{http.StatusForbidden, "UnauthorizedOperation", "You are not authorized to perform this operation."}
	ErrRegionDisabled = &Error{http.StatusUnauthorized, "AuthFailure", "AWS was not able to validate the provided access credentials"}
)

// New makes an empty simulator.
func New(c clock.Clock) *Sim {
	return &Sim{
		CopyTime: 8 * time.Minute, InvisibleFor: 5 * time.Second, PageSize: 1000, MaxUnpaged: 1000, MaxPending: 300, Types: slices.Clone(commonTypes),
		clock: c, images: map[image.Ref]*Image{}, snapshots: map[string]*Snapshot{},
		profiles: map[string]*profile{}, trusting: map[string]bool{}, tokens: map[string]tokenUse{}, parameters: map[regional[string]][]parameterVersion{},
	}
}

// Config connects the SDK to the simulator in this process, as an account. It
// retries as usual, but with no pause.
func (s *Sim) Config(account, region string) aws.Config {
	return aws.Config{
		Region: region, BaseEndpoint: aws.String("http://127.0.0.1"),
		HTTPClient:  &http.Client{Transport: sim.Transport{Handler: s}},
		Credentials: credentials.NewStaticCredentialsProvider(account, "made-up", ""),
		Retryer: func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.RateLimiter = ratelimit.None
				o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
			})
		},
	}
}

type fault struct {
	action, region string
	times          int
	err            *Error
}

// Fail makes the next calls of an action in a region fail. An empty action or
// region matches all, and a negative count lasts until Heal.
func (s *Sim) Fail(action, region string, times int, err *Error) {
	defer s.lock()()
	s.faults = append(s.faults, &fault{action, region, times, err})
}

// FailLate makes the next copies fail after CopyTime, one for each reason.
func (s *Sim) FailLate(reasons ...string) {
	defer s.lock()()
	s.lateFails = append(s.lateFails, reasons...)
}

// Heal removes all injected faults.
func (s *Sim) Heal() {
	defer s.lock()()
	s.faults, s.lateFails = nil, nil
}

func (s *Sim) injected(c Call) error {
	for _, f := range s.faults {
		if f.times != 0 && cmp.Or(f.action, c.Action) == c.Action && cmp.Or(f.region, c.Region) == c.Region {
			f.times--
			return f.err
		}
	}
	return nil
}

// Calls is a list of requests.
type Calls []Call

// Count counts the calls of an action in a region. An empty one matches all.
func (calls Calls) Count(action, region string) (n int) {
	for _, c := range calls {
		if cmp.Or(action, c.Action) == c.Action && cmp.Or(region, c.Region) == c.Region {
			n++
		}
	}
	return n
}

// Writes keeps the calls that change something.
func (calls Calls) Writes() Calls {
	return slices.DeleteFunc(slices.Clone(calls), func(c Call) bool {
		return strings.HasPrefix(c.Action, "Describe") || strings.HasPrefix(c.Action, "Get") || c.Action == "AssumeRole"
	})
}

// TakeCalls returns and forgets the calls so far.
func (s *Sim) TakeCalls() Calls {
	defer s.lock()()
	taken := s.calls
	s.calls = nil
	return taken
}

// TakeChanges returns and forgets the state changes so far.
func (s *Sim) TakeChanges() []StateChange {
	defer s.lock()()
	taken := s.changes
	s.changes = nil
	return taken
}

// lock also ends the copies whose time has come, so every caller sees the present.
func (s *Sim) lock() (unlock func()) {
	s.mu.Lock()
	s.settle()
	return s.mu.Unlock
}

// newID makes ids that are repeatable but in no order.
func (s *Sim) newID(prefix string) string {
	s.serial++
	h := fnv.New64a()
	fmt.Fprint(h, s.serial, prefix+s.Name, s.serial)
	return fmt.Sprintf("%s-0%016x", prefix, h.Sum64())
}
