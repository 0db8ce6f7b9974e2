package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	apisv1alpha1 "github.com/kcp-dev/sdk/apis/apis/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/bindery-kcp/bindery/internal/compat"
)

// keepFacts fails if a line of the file is no longer a fact, and otherwise writes all facts to it.
func keepFacts(file string, facts []string) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	now, lost := sets.New(facts...), []string(nil)
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); !now.Has(line) {
			lost = append(lost, "no longer true: "+line)
		}
	}
	return writeUnless(lost, file, []byte(strings.Join(sets.List(now), "\n")+"\n"))
}

// keepSchemas is keepFacts for schemas, which are judged as "publish" would. The file has one on each line.
func keepSchemas(file string, kinds []kind) error {
	text, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	var next bytes.Buffer
	now := map[string]*apisv1alpha1.APIResourceSchemaSpec{}
	for _, k := range kinds {
		crd := k.DeepCopy()
		for _, version := range crd.Spec.Versions {
			forgetDescriptions(version.Schema.OpenAPIV3Schema)
		}
		converted, err := apisv1alpha1.CRDToAPIResourceSchema(crd, "released")
		if err != nil {
			return err
		}
		if err := json.NewEncoder(&next).Encode(converted.Spec); err != nil {
			return err
		}
		now[k.Name] = &converted.Spec
	}
	var lost []string
	for line := range bytes.Lines(text) {
		var before apisv1alpha1.APIResourceSchemaSpec
		if err := json.Unmarshal(line, &before); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		name := before.Names.Plural + "." + before.Group
		if now[name] == nil {
			lost = append(lost, name+" is removed")
			continue
		}
		breaks, err := compat.Compare(&before, now[name])
		if err != nil {
			return err
		}
		for _, b := range breaks {
			lost = append(lost, fmt.Sprintf("%s %s %s: %s", name, b.Version, b.Path, b.Reason))
		}
	}
	return writeUnless(lost, file, next.Bytes())
}

func writeUnless(breaks []string, file string, content []byte) error {
	if len(breaks) > 0 {
		return errors.New(strings.Join(slices.Insert(breaks, 0, "this change breaks what "+file+" promises:"), "\n  "))
	}
	return os.WriteFile(file, content, 0o600)
}
