package main

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// install creates the modules' CRDs and webhook configurations, and returns the server that these name.
func install(config *rest.Config, port int, core, provider string) webhook.Server {
	var crds []*apiextensionsv1.CustomResourceDefinition
	for _, plural := range []string{"clusters", "machinedeployments", "machinesets", "machines"} {
		crds = append(crds, readCRD(core, "cluster.x-k8s.io_"+plural))
	}
	for _, plural := range []string{"awsclustercontrolleridentities", "awsclusters", "awsmachinetemplates", "awsmachines"} {
		crd := readCRD(provider, "infrastructure.cluster.x-k8s.io_"+plural)
		crd.Labels = map[string]string{"cluster.x-k8s.io/v1beta1": "v1beta2"} // its contract, which upstream adds with Kustomize
		crds = append(crds, crd)
	}
	_, err := envtest.InstallCRDs(config, envtest.CRDInstallOptions{CRDs: crds, MaxTime: 2 * time.Minute})
	must(err)

	hooks := envtest.WebhookInstallOptions{LocalServingHost: "127.0.0.1", LocalServingPort: port, MaxTime: 2 * time.Minute}
	for name, module := range map[string]string{"cluster-api": core, "aws-provider": provider} {
		mutating, validating := &admissionv1.MutatingWebhookConfiguration{}, &admissionv1.ValidatingWebhookConfiguration{}
		readYAML(filepath.Join(module, "config/webhook/manifests.yaml"), mutating, validating)
		mutating.Name, validating.Name = name, name
		hooks.MutatingWebhooks, hooks.ValidatingWebhooks = append(hooks.MutatingWebhooks, mutating), append(hooks.ValidatingWebhooks, validating)
	}
	must(hooks.Install(config))
	return webhook.NewServer(webhook.Options{Host: hooks.LocalServingHost, Port: port, CertDir: hooks.LocalServingCertDir})
}

// readCRD keeps only the stored version, v1beta2, so that nothing needs converting.
func readCRD(module, name string) *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	readYAML(filepath.Join(module, "config/crd/bases", name+".yaml"), crd)
	crd.Spec.Versions = slices.DeleteFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return !v.Storage })
	return crd
}

// readYAML fills each object from the file's next document.
func readYAML(path string, objects ...any) {
	file, err := os.Open(path)
	must(err)
	defer file.Close()
	documents := yaml.NewYAMLToJSONDecoder(file)
	for _, object := range objects {
		must(documents.Decode(object))
	}
}
