package programs

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io"
	"math/big"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"

	"github.com/amiferry/amiferry/shared/client/kube"
)

// APIServer is a real kube-apiserver with RBAC on and no controllers.
type APIServer struct {
	// Admin may do anything.
	Admin  *rest.Config
	Client *kube.Client

	started time.Time
	dir     string
	caCert  *x509.Certificate
	caKey   *ecdsa.PrivateKey
}

// StartAPIServer runs etcd and kube-apiserver until the test ends. Any flags are kube-apiserver's.
func StartAPIServer(t testing.TB, flags ...string) *APIServer {
	t.Helper()
	s := &APIServer{started: time.Now(), dir: t.TempDir()}
	etcd, peer, address := "http://"+Address(t), "http://"+Address(t), Address(t)
	Start(t, exec.Command(Path(t, "etcd"), "--data-dir", filepath.Join(s.dir, "etcd"), "--unsafe-no-fsync",
		"--listen-client-urls", etcd, "--advertise-client-urls", etcd, "--listen-peer-urls", peer))

	accountKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	Must(t, err)
	var caPEM []byte
	s.caCert, s.caKey, caPEM = s.issue(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: "test-ca"}, NotAfter: time.Now().AddDate(1, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	keyFile := s.write(t, "sa.key", accountKey)
	Start(t, exec.Command(Path(t, "kube-apiserver"), append(flags, "--etcd-servers", etcd,
		"--bind-address", "127.0.0.1", "--advertise-address", "127.0.0.1", "--secure-port", Port(address),
		"--cert-dir", s.dir, "--endpoint-reconciler-type", "none", "--service-cluster-ip-range", "10.0.0.0/24",
		"--token-auth-file", s.write(t, "tokens.csv", []byte("admin-token,admin,1,system:masters\n")),
		"--client-ca-file", s.write(t, "ca.crt", caPEM), "--authorization-mode", "RBAC",
		"--service-account-issuer", "https://localhost", "--service-account-key-file", keyFile, "--service-account-signing-key-file", keyFile)...))

	AwaitPort(t, address)
	serving, err := os.ReadFile(filepath.Join(s.dir, "apiserver.crt"))
	Must(t, err)
	s.Admin = &rest.Config{Host: "https://" + address, BearerToken: "admin-token", UserAgent: "test", TLSClientConfig: rest.TLSClientConfig{CAData: serving}}
	s.Client, err = kube.New(s.Admin)
	Must(t, err)
	Eventually(t, "kube-apiserver", func() error {
		_, err := kube.Get[struct{}](context.Background(), s.Client, kube.Resource{Version: "v1", Plural: "namespaces"}, "default")
		return err
	})
	return s
}

// StartTokenController runs the part of kube-controller-manager that fills
// service account token Secrets.
func (s *APIServer) StartTokenController(t testing.TB) {
	t.Helper()
	// The controller manager gives up on a server that is still starting.
	client, err := rest.HTTPClientFor(s.Admin)
	Must(t, err)
	Eventually(t, "a healthy kube-apiserver", func() error {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.Admin.Host+"/healthz", nil)
		Must(t, err)
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status)
		}
		return nil
	})
	Start(t, exec.Command(Path(t, "kube-controller-manager"), "--kubeconfig", KubeconfigFile(t, s.Admin),
		"--controllers", "serviceaccount-token", "--leader-elect=false", "--secure-port", "0",
		"--service-account-private-key-file", filepath.Join(s.dir, "sa.key"), "--root-ca-file", filepath.Join(s.dir, "apiserver.crt")))
}

// AsUser returns a config with a client certificate for a user, who has only
// the rights that RBAC grants.
func (s *APIServer) AsUser(t testing.TB, name string, expires time.Time) *rest.Config {
	t.Helper()
	_, key, certPEM := s.issue(t, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: expires, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	Must(t, err)
	return &rest.Config{Host: s.Admin.Host, TLSClientConfig: rest.TLSClientConfig{CAData: s.Admin.CAData, CertData: certPEM, KeyData: keyPEM}}
}

func (s *APIServer) issue(t testing.TB, template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey, []byte) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	template.SerialNumber, template.NotBefore = big.NewInt(time.Now().UnixNano()), time.Now().AddDate(0, -1, 0)
	parent, signer := s.caCert, s.caKey
	if parent == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, &key.PublicKey, signer)
	Must(t, err)
	cert, err := x509.ParseCertificate(der)
	Must(t, err)
	return cert, key, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

func (s *APIServer) write(t testing.TB, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(s.dir, name)
	Must(t, os.WriteFile(path, data, 0o600))
	return path
}

// Apply applies every object in a YAML text, and waits for CRDs to be served.
func (s *APIServer) Apply(t testing.TB, manifests string) {
	t.Helper()
	for dec := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifests), 4096); ; {
		var object unstructured.Unstructured
		err := dec.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return
		}
		Must(t, err)
		if len(object.Object) == 0 {
			continue
		}
		gvk := object.GroupVersionKind()
		r := kube.Resource{Group: gvk.Group, Version: gvk.Version, Plural: plural(gvk.Kind), Namespace: object.GetNamespace()}
		Must(t, s.Client.Apply(context.Background(), r, object.GetName(), object.Object))
		if gvk.Kind == "CustomResourceDefinition" {
			s.awaitServed(t, object)
		}
	}
}

// ApplyFile is Apply for a file.
func (s *APIServer) ApplyFile(t testing.TB, path string) {
	t.Helper()
	data, err := os.ReadFile(path)
	Must(t, err)
	s.Apply(t, string(data))
}

func (s *APIServer) awaitServed(t testing.TB, crd unstructured.Unstructured) {
	t.Helper()
	resource, group, _ := strings.Cut(crd.GetName(), ".")
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, v := range versions {
		if version, _ := v.(map[string]any); version["storage"] == true {
			name, _ := version["name"].(string)
			Eventually(t, crd.GetName(), func() error {
				_, err := kube.List[struct{}](context.Background(), s.Client, kube.Resource{Group: group, Version: name, Plural: resource})
				return err
			})
		}
	}
}

func plural(kind string) string {
	name := strings.ToLower(kind)
	if stem, ok := strings.CutSuffix(name, "policy"); ok {
		return stem + "policies"
	} else if name == "hardware" {
		return name
	}
	return name + "s"
}

// Kubeconfig is a self-contained kubeconfig for a config.
func Kubeconfig(t testing.TB, cfg *rest.Config) []byte {
	t.Helper()
	data, err := clientcmd.Write(api.Config{
		CurrentContext: "test",
		Contexts:       map[string]*api.Context{"test": {Cluster: "test", AuthInfo: "test"}},
		Clusters:       map[string]*api.Cluster{"test": {Server: cfg.Host, CertificateAuthorityData: cfg.CAData}},
		AuthInfos:      map[string]*api.AuthInfo{"test": {Token: cfg.BearerToken, ClientCertificateData: cfg.CertData, ClientKeyData: cfg.KeyData}},
	})
	Must(t, err)
	return data
}

// KubeconfigFile writes Kubeconfig to a file and returns its path.
func KubeconfigFile(t testing.TB, cfg *rest.Config) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	Must(t, os.WriteFile(path, Kubeconfig(t, cfg), 0o600))
	return path
}
