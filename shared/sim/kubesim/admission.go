package kubesim

import (
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/amiferry/amiferry/shared/client/kube"
)

// Write is a create or an update, as an admission policy sees it. Its objects are only to be read.
type Write struct {
	Manager string
	// Old is nil on a create.
	Old, Object *unstructured.Unstructured

	server *Server
}

// Get gives another stored object, or nil, as a policy's parameter does.
func (w Write) Get(r kube.Resource, name string) *unstructured.Unstructured {
	return w.server.objects[key{r.Group, r.Plural, r.Namespace, name}]
}

func (s *Server) admit(k key, manager string, object *unstructured.Unstructured) error {
	if s.Admit != nil {
		if err := s.Admit(object); err != nil {
			return apierrors.NewForbidden(k.resource(), k.name, err)
		}
	}
	if s.Validate != nil {
		if err := s.Validate(Write{manager, s.objects[k], object, s}); err != nil {
			// A policy's denial says "forbidden", but has the code and reason of an invalid object.
			denial := apierrors.NewForbidden(k.resource(), k.name, err)
			denial.ErrStatus.Code, denial.ErrStatus.Reason = http.StatusUnprocessableEntity, metav1.StatusReasonInvalid
			return denial
		}
	}
	return nil
}
