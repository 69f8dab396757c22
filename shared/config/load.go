package config

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/amiferry/amiferry/shared/input"
)

// DefaultPath is read when no other file is named.
const DefaultPath = "amiferry.yaml"

const maxSize = 1 * input.MiB

// Load reads the file at path. With no path it reads DefaultPath, and if that
// does not exist it returns the defaults.
func Load(path string) (Config, error) {
	file := cmp.Or(path, DefaultPath)
	data, err := input.ReadFile(file, maxSize)
	if err != nil && (path != "" || !errors.Is(err, fs.ErrNotExist)) {
		return Config{}, fmt.Errorf("config: %w", err)
	}
	return Parse(file, data)
}

// Parse reads a config, fills in defaults and checks it. The error names every
// fault with its line in the named file.
func Parse(name string, data []byte) (Config, error) {
	if err := input.CheckSize(name, data, maxSize); err != nil {
		return Config{}, err
	}
	doc, err := input.Single(name, data)
	if err != nil {
		return Config{}, err
	}
	var c Config
	if err := doc.Decode(&c); err != nil {
		return Config{}, err
	}
	check := checker{doc: doc}
	check.config(&c)
	if err := errors.Join(check.errs...); err != nil {
		return Config{}, err
	}
	return c, nil
}

// YAML is the config in the form that Parse reads.
func (c Config) YAML() ([]byte, error) {
	// Going through JSON keeps the field order, with one set of struct tags.
	data, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	var root yaml.Node
	if err := yaml.Unmarshal(data, &root); err != nil {
		return nil, err
	}
	useBlockStyle(&root)
	var out bytes.Buffer
	enc := yaml.NewEncoder(&out)
	enc.SetIndent(2)
	err = errors.Join(enc.Encode(&root), enc.Close())
	return out.Bytes(), err
}

func useBlockStyle(node *yaml.Node) {
	if node.Value != "<<" { // unquoted, it would be a merge key
		node.Style = 0
	}
	for _, child := range node.Content {
		useBlockStyle(child)
	}
}

// Digest is equal for two parsed configs that mean the same.
func (c Config) Digest() (string, error) {
	c.Copies.Encrypted = new(orTrue(c.Copies.Encrypted))
	c.Clusters = slices.Clone(c.Clusters)
	for i, cluster := range c.Clusters {
		c.Clusters[i].OptOutOnRevert, c.Clusters[i].DeleteFailedMachines = new(cluster.OptsOut()), new(cluster.DeletesFailedMachines())
		if cluster.RollsBack() {
			c.Clusters[i].RollbackOnFailure = nil // so that a config from before this key keeps its digest
		}
	}
	data, err := json.Marshal(c)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8]), err
}
