package okd

import (
	"cmp"
	"encoding/json"
	"path"
	"regexp"
	"time"
	"unique"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/finding"
)

// Machine is what amiferry needs to know of a Machine.
type Machine struct {
	Name, UID, ResourceVersion string
	// SetUID is the UID of the MachineSet that controls it.
	SetUID  string
	AMI     AMI
	Created time.Time

	Failed bool
	// Error is the provider's word on a failure, or on a launch that it tries again.
	Error string
	// Frozen says that the webhook denies its controller's first write, for lack of an image id.
	Frozen bool
	// ImageFault says that its image keeps it from launching. Under Cluster API it is not Failed for that, and tries for ever.
	ImageFault bool
	InstanceID string
	// NodeName is set once a kubelet has registered.
	NodeName string
	Node     nodeState
	// LostAt is when a lost node ceased to be Ready.
	LostAt time.Time
	// Launched is set by any sign that an instance exists.
	Launched bool
	// LaunchedAt is later than Created if it had to wait for capacity.
	LaunchedAt time.Time
	// Guarded is set for masters and Machines with lifecycle hooks.
	Guarded bool
	// Suspended says that it is paused or migrating, or that only its twin was seen.
	Suspended bool
	Authority authority
	Deleting  bool
	// Deleted is when its deletion was asked for.
	Deleted time.Time
	// Canary is set only if amiferry can prove that it made the Machine. Attempted is then the time of its attempt.
	Canary    bool
	Attempted time.Time
}

// nodeState is what a Machine's Node says of its image.
type nodeState int

const (
	noNode       nodeState = iota
	nodeNotReady           // it registered, and has not become Ready
	nodeReady
	nodeLost   // it ceased to be Ready long after its start, which says nothing of the image
	nodeUnread // it registered, and could not be read
	nodeGone   // it registered, and its Node has been deleted
)

func (m Machine) registered() bool { return m.NodeName != "" }

// starting reports whether it has an instance that may yet become a Ready node.
func (m Machine) starting() bool {
	return m.Launched && (m.Node == noNode || m.Node == nodeNotReady) && !m.Failed && !m.Deleting
}

// mayBeReady gives a Node that could not be read the benefit of the doubt.
func (m Machine) mayBeReady() bool { return m.Node == nodeReady || m.Node == nodeUnread }

// pastStart reports whether it has been Ready, or may have been.
func (m Machine) pastStart() bool { return m.mayBeReady() || m.Node == nodeLost }

func (m Machine) working() bool { return m.mayBeReady() && !m.Failed && !m.Deleting }

// predates reports whether it was made before a time. Its own stamp has whole seconds.
func (m Machine) predates(t time.Time) bool {
	if m.Canary {
		return m.Attempted.Before(t)
	}
	return m.Created.Before(t.Truncate(time.Second))
}

// Object names the Machine in findings.
func (m Machine) Object() string { return "machine/" + m.Name }

// related is for a set's finding that speaks of it.
func (m Machine) related() finding.Related {
	return finding.Related{Machine: m.Name, Instance: m.InstanceID}
}

func (m Machine) resource() kube.Resource {
	if m.Authority == clusterAPI && !m.Frozen { // a frozen one never gets its twin
		return ClusterAPIMachines
	}
	return Machines
}

// bySet groups Machines by SetUID. A list comes in the order of names, so a set's
// Machines mostly stand together, and its group is then a view and not a copy.
func bySet(machines []Machine) map[string][]Machine {
	groups := map[string][]Machine{}
	for start, end := 0, 0; start < len(machines); start = end {
		uid := machines[start].SetUID
		for end < len(machines) && machines[end].SetUID == uid {
			end++
		}
		if run := machines[start:end:end]; groups[uid] == nil {
			groups[uid] = run
		} else {
			groups[uid] = append(groups[uid], run...)
		}
	}
	return groups
}

type machineObject struct {
	Metadata metadata `json:"metadata"`
	Spec     struct {
		Authority    string          `json:"authoritativeAPI"`
		ProviderID   string          `json:"providerID"`
		ProviderSpec rawProviderSpec `json:"providerSpec"`
		Hooks        struct {
			PreDrain     []struct{} `json:"preDrain"`
			PreTerminate []struct{} `json:"preTerminate"`
		} `json:"lifecycleHooks"`
	} `json:"spec"`
	Status struct {
		Authority      string                 `json:"authoritativeAPI"`
		Phase          string                 `json:"phase"`
		ErrorMessage   string                 `json:"errorMessage"`
		NodeRef        *struct{ Name string } `json:"nodeRef"`
		Addresses      []struct{}             `json:"addresses"`
		ProviderStatus json.RawMessage        `json:"providerStatus"`
	} `json:"status"`
}

// The provider's "error describing AMI" also covers throttling, so it is not here.
var imageFault = regexp.MustCompile(`InvalidAMIID\.|no image for given (AMI|filters)|The image id '.*' does not exist|` +
	`AMI '.*' is \w+, and cannot be run|Not authorized for images|of the specified AMI|an AMI that is enabled for ENA|` +
	`AWS Marketplace product|smaller than +snapshot|KMS key|no images returned when looking up ID|greater than or equal to snapshot size`)

// shared keeps one copy of a text that thousands of Machines repeat.
func shared(text string) string { return unique.Make(text).Value() }

// newMachine reads what both APIs keep in a Machine's metadata.
func newMachine(meta metadata) Machine {
	m := Machine{Name: meta.Name, UID: meta.UID, ResourceVersion: meta.ResourceVersion, Created: meta.Created, LaunchedAt: meta.Created, Deleting: meta.Deleted != nil}
	if m.Deleting {
		m.Deleted = *meta.Deleted
	}
	for _, owner := range meta.Owners {
		if owner.Kind == "MachineSet" && owner.Controller != nil && *owner.Controller {
			m.SetUID = shared(string(owner.UID))
		}
	}
	return m
}

func (o machineObject) narrow() Machine {
	meta, status := o.Metadata, o.Status
	m := newMachine(meta)
	m.Failed, m.Authority = status.Phase == "Failed", authorityOf(o.Spec.Authority, status.Authority)
	if status.NodeRef != nil {
		m.NodeName = status.NodeRef.Name
	}

	var spec struct {
		AMI AMI `json:"ami"`
	}
	var provider struct {
		InstanceID string `json:"instanceId"`
		Conditions []struct {
			Type, Status, Message string
			LastTransitionTime    time.Time
		} `json:"conditions"`
	}
	unreadable := json.Unmarshal(o.Spec.ProviderSpec.Value, &spec) != nil ||
		len(status.ProviderStatus) > 0 && json.Unmarshal(status.ProviderStatus, &provider) != nil
	m.AMI, m.InstanceID = spec.AMI, provider.InstanceID
	m.AMI.ID = shared(m.AMI.ID)
	m.noteLaunch(o.Spec.ProviderID, len(status.Addresses) > 0)
	m.Error, m.ImageFault = shared(status.ErrorMessage), m.Failed && (imageFault.MatchString(status.ErrorMessage) || m.AMI.empty() && !m.Launched && !unreadable)
	for _, c := range provider.Conditions {
		switch {
		case c.Type != "MachineCreation":
		case c.Status == "False" && !m.Launched: // an error that is retried shows nowhere else
			m.Error = cmp.Or(m.Error, c.Message)
		case c.Status == "True" && c.LastTransitionTime.After(m.Created):
			m.LaunchedAt = c.LastTransitionTime
		}
	}
	m.Attempted, m.Canary = asCanary(meta, m.AMI.ID)
	m.Frozen = !unreadable && m.AMI.ID == "" && status.Phase == "" && len(meta.Finalizers) == 0 && !m.Launched && (m.Authority == machineAPI || status.Authority == "")
	m.Suspended = m.Authority != machineAPI && !m.Frozen
	m.Guarded = unreadable || len(o.Spec.Hooks.PreDrain)+len(o.Spec.Hooks.PreTerminate) > 0 ||
		meta.Labels[roleLabel] == "master" || meta.Labels[typeLabel] == "master"
	return m
}

// noteLaunch takes any sign of an instance for a launch, under either API.
func (m *Machine) noteLaunch(providerID string, hasAddress bool) {
	if providerID != "" {
		m.InstanceID = cmp.Or(m.InstanceID, path.Base(providerID))
	}
	m.Launched = m.InstanceID != "" || m.registered() || hasAddress
}
