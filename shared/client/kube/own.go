package kube

import (
	"cmp"
	"errors"
	"io/fs"
	"os"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/amiferry/amiferry/shared/finding"
	"github.com/amiferry/amiferry/shared/input"
)

const (
	// A thousand clusters with client certificates fit in these. client-go takes
	// several times the memory for a value that input does.
	maxOwnSize = 8 * input.MiB
	maxValues  = 150_000
)

// Own finds a person's own cluster as kubectl would. path and context may be "".
func Own(path, context string) (*rest.Config, error) {
	cfg, _, err := OwnLabelled(path, context)
	return cfg, err
}

// OwnLabelled is Own, with the name that the kubeconfig gives the cluster.
func OwnLabelled(path, context string) (cfg *rest.Config, label string, err error) {
	if cfg, label, err = own(path, context); err != nil {
		return nil, "", finding.Problemf(finding.KubeconfigInvalid, "Choose the cluster with --kubeconfig, KUBECONFIG or --context.", "kubeconfig: %w", err)
	}
	return cfg, label, nil
}

func own(path, context string) (cfg *rest.Config, label string, err error) {
	loader, err := ownLoader(path, &clientcmd.ConfigOverrides{CurrentContext: context})
	if err != nil {
		return nil, "", err
	}
	file, rawErr := loader.RawConfig()
	current := file.Contexts[cmp.Or(context, file.CurrentContext)]
	if current != nil {
		label = current.Cluster
	}
	if cfg, err = loader.ClientConfig(); err == nil {
		return cfg, label, nil
	}
	if rawErr == nil && len(file.Contexts) > 0 && current == nil {
		file.CurrentContext = "-"
		_, err = ChooseContext(&file)
	} else if clientcmd.IsEmptyConfig(err) {
		err = errors.New("none was found")
	}
	return nil, "", err
}

// ownLoader checks each file's size first: client-go reads and parses with no limit.
func ownLoader(path string, overrides *clientcmd.ConfigOverrides) (clientcmd.ClientConfig, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	files := rules.GetLoadingPrecedence()
	for _, name := range files {
		info, err := os.Stat(name)
		// A pipe can be read only once, and client-go merges only what it reads itself.
		pipe := err == nil && info.Mode()&fs.ModeNamedPipe != 0
		if err != nil || pipe && len(files) > 1 {
			continue
		}
		data, err := input.ReadFile(name, maxOwnSize)
		if err == nil {
			err = input.CheckLimit(name, data, maxValues)
		}
		if err != nil {
			return nil, err
		}
		if pipe {
			file, err := clientcmd.Load(data)
			if err != nil {
				return nil, err
			}
			return clientcmd.NewNonInteractiveClientConfig(*file, overrides.CurrentContext, overrides, nil), nil
		}
	}
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides), nil
}
