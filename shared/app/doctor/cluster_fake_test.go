package doctor

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/amiferry/amiferry/shared/app/connect"
	"github.com/amiferry/amiferry/shared/app/fleet"
	"github.com/amiferry/amiferry/shared/client/admission"
	"github.com/amiferry/amiferry/shared/config"
)

var limits = slices.Concat(fleet.Limits(config.Cluster{Kind: config.OKD}), fleet.Limits(config.Cluster{Kind: config.Karpenter}))

// confined gives a cluster the admission policies that connect installs, and no object to try them on.
func confined(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i := slices.IndexFunc(limits, func(l admission.Limit) bool { return l.PolicyName() == path.Base(r.URL.Path) })
		switch {
		case r.URL.Path == path.Dir(admission.Policies.Path()):
			fmt.Fprintf(w, `{"resources": [{"name": %q}]}`, admission.Policies.Plural)
		case strings.HasSuffix(r.URL.Path, "/selfsubjectreviews"):
			fmt.Fprintf(w, `{"status": {"userInfo": {"username": %q}}}`, connect.User)
		case strings.HasSuffix(r.URL.Path, "subjectaccessreviews") && !grantedInSomeMode(r):
			fmt.Fprint(w, `{"status": {"allowed": false}}`)
		case i >= 0:
			spec, binding := limits[i].Specs(admission.Subject{User: connect.User})
			if path.Dir(r.URL.Path) == admission.Bindings.Path() {
				spec = binding
			}
			_ = json.NewEncoder(w).Encode(map[string]admission.Spec{"spec": spec})
		case r.Method == http.MethodPatch:
			http.NotFound(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// grantedInSomeMode reports whether an access review asks for a read, or for a write that connect may grant.
func grantedInSomeMode(r *http.Request) bool {
	var review struct {
		Spec struct {
			ResourceAttributes struct{ Verb, Group, Resource, Subresource string }
		}
	}
	_ = json.NewDecoder(r.Body).Decode(&review)
	asked := review.Spec.ResourceAttributes
	return asked.Verb == "get" || asked.Verb == "list" || slices.ContainsFunc(limits, func(l admission.Limit) bool {
		return l.Resource.Group == asked.Group && l.Resource.Plural == asked.Resource && string(l.Verb) == asked.Verb && asked.Subresource == ""
	})
}
