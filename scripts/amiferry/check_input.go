package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/amiferry/amiferry/shared/input"
)

func stdinOnce(files []string) error {
	if first := slices.Index(files, "-"); first >= 0 && slices.Contains(files[first+1:], "-") {
		return errors.New("- is given twice, but standard input can be read only once; save one of them to a file")
	}
	return nil
}

// readInput reads a file, or standard input for -, and returns its name for messages.
func (a *app) readInput(file string, limit int) (name string, data []byte, err error) {
	if file == "-" {
		name = "standard input"
		data, err = input.Read(name, a.stdin, limit)
		return name, data, err
	}
	data, err = input.ReadFile(file, limit)
	return file, data, err
}

// readManifests refuses a file with nothing to check, which would otherwise pass.
func (a *app) readManifests(files []string) ([]input.Manifest, error) {
	var all []input.Manifest
	for _, file := range files {
		name, data, err := a.readInput(file, input.MaxManifestSize)
		if err != nil {
			return nil, err
		}
		manifests, err := input.Manifests(name, data)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(manifests, understood) {
			return nil, nothingIn(name, manifests)
		}
		all = append(all, manifests...)
	}
	return all, nil
}

func nothingIn(file string, manifests []input.Manifest) error {
	hint := "it reads kops instance groups, MachineSets on AWS, EC2NodeClasses, and an EKS Anywhere Cluster with its Tinkerbell configs, by apiVersion and kind"
	if i := slices.IndexFunc(manifests, func(m input.Manifest) bool { return m.Wrapper != nil }); i >= 0 {
		hint += ". A " + manifests[i].Wrapper.Kind + " may leave some of that open. " + manifests[i].Wrapper.Render
	}
	return fmt.Errorf("%s has no object that amiferry can check; %s", file, hint)
}
