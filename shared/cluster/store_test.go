package cluster_test

import (
	"errors"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/amiferry/amiferry/shared/client/kube"
	"github.com/amiferry/amiferry/shared/sim/kubesim"
	"github.com/amiferry/amiferry/shared/sim/okdsim"
	"github.com/amiferry/amiferry/shared/sim/rigtest"
)

// store is the API that holds a cluster's objects.
type store interface {
	// mark gives an object an annotation or a tag, and own those of a tool that would undo a write.
	mark(name, key, value string)
	own(name string)
	remove(name string)
	// marks lists the keys of amiferry's.
	marks(name string) []string
	// writes counts amiferry's since it was last called.
	writes() int
	// loseAnswers has each change of an object land, and seem to fail. contend has each meet a conflict.
	loseAnswers()
	contend(bool)
}

// apiServer is prod's.
type apiServer struct{ *estate }

func (e *estate) annotate(name, annotation string) {
	rigtest.Must(e.T, e.client().Patch(e.T.Context(), e.driver.resource, name, okdsim.Object("metadata: {annotations: {%s}}", annotation)))
}

func (s apiServer) mark(name, key, value string) { s.annotate(name, key+": "+strconv.Quote(value)) }

func (s apiServer) own(name string) { s.mark(name, "argocd.argoproj.io/tracking-id", "x") }

func (s apiServer) remove(name string) {
	rigtest.Must(s.T, s.client().Delete(s.T.Context(), s.driver.resource, name, nil))
}

func (s apiServer) marks(name string) []string {
	object, err := kube.Get[metav1.PartialObjectMetadata](s.T.Context(), s.client(), s.driver.resource, name)
	rigtest.Must(s.T, err)
	return slices.DeleteFunc(slices.Collect(maps.Keys(object.Annotations)), func(key string) bool { return path.Dir(key) != "amiferry" })
}

func (s apiServer) writes() int {
	return len(slices.DeleteFunc(s.server().TakeRequests(), func(r kubesim.Request) bool { return r.Manager != kube.Manager || !r.Writes() }))
}

func (s apiServer) loseAnswers() {
	s.server().LoseAnswer = func(method string) bool { return method == http.MethodPatch }
}

func (s apiServer) contend(on bool) {
	s.server().Before = func(r kubesim.Request) error {
		if on && r.Manager == kube.Manager && r.Method == http.MethodPatch {
			return apierrors.NewConflict(schema.GroupResource{Resource: r.Plural}, r.Name, errors.New("the object has been modified"))
		}
		return nil
	}
}
